package device

// Repeat drives the rounds of a call's loop, from those that it has already done.
// round runs the steps from Loop.Start on, and reports whether the loop's flag is set.
//
// If the server wants the lane for another call, Repeat sets Paused and returns. The
// device must then leave the first Loop.State bytes of the arena at the start of
// Scratch. The call comes back, perhaps to another device, with Rounds above 0, and
// the steps before Loop.Start must not run again.
func (c *Call) Repeat(round func() (stop bool, err error)) error {
	for c.Paused = false; !c.Paused; c.Paused = c.Preempt != nil && c.Preempt() {
		if err := c.Context.Err(); err != nil {
			return err
		}
		stop, err := round()
		if err != nil {
			return err
		}
		if c.Rounds++; stop || c.Rounds == c.Program.Loop.Rounds {
			return nil
		}
	}
	return nil
}
