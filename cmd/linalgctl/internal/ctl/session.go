package ctl

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/linalgd/linalgd/client"
	"github.com/linalgd/linalgd/server/embedded"
)

// A session is a client of the server that the settings name.
type session struct {
	*settings
	client *client.Client
	close  func()
}

func (a *app) connect() (*session, error) {
	s := &session{settings: &a.settings}
	options, err := s.security()
	switch {
	case err != nil:
	case s.server != "":
		s.client, err = client.New(s.server, options...)
		s.close = func() { _ = s.client.Close() }
	case len(options) > 0:
		err = usagef("the TLS and token flags need --server")
	default:
		s.client, s.close, err = embedded.Start()
	}
	return s, err
}

// callContext applies --timeout to one call.
func (s *session) callContext(ctx context.Context) (context.Context, context.CancelFunc) {
	if s.timeout == 0 {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, s.timeout)
}

func (s *session) run(ctx context.Context, p *plan, args []client.RunArg) ([]client.Result, error) {
	ctx, cancel := s.callContext(ctx)
	defer cancel()
	if s.background {
		args = append(slices.Clip(args), client.Background())
	}
	results, err := s.client.Run(ctx, &p.chain, args...)
	return results, s.planError(p, err)
}

// planError words the error of a plan's call in terms of the command line.
func (s *session) planError(p *plan, err error) error {
	if errors.Is(err, client.ErrInvalid) {
		return errors.New(p.renumber(err.Error()))
	}
	return s.nameTimeout(err)
}

// nameTimeout says which flag made a call give up.
func (s *session) nameTimeout(err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer within the --timeout of %v", s.timeout)
	}
	return err
}
