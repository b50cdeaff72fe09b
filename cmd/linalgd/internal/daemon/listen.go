package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"strings"
	"syscall"

	"go.uber.org/zap"
)

// socketPath accepts gRPC's two spellings, unix:PATH and unix:///PATH.
func socketPath(address string) (string, bool) {
	path, ok := strings.CutPrefix(address, "unix:")
	return strings.TrimPrefix(path, "//"), ok
}

func listen(address string) (net.Listener, error) {
	path, isSocket := socketPath(address)
	if !isSocket {
		return net.Listen("tcp", address)
	}
	if path == "" {
		return nil, errors.New("unix: needs a path")
	}
	// A process that was killed leaves its socket behind.
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSocket != 0 {
		if conn, err := net.Dial("unix", path); err == nil {
			conn.Close()
		} else if !errors.Is(err, syscall.ECONNREFUSED) { // it may be a live one that is not ours
			return nil, err
		} else if err := os.Remove(path); err != nil {
			return nil, err
		}
	}
	return net.Listen("unix", path)
}

// addressOf spells a listener's address as a client would.
func addressOf(listener net.Listener) string {
	if socket, ok := listener.Addr().(*net.UnixAddr); ok {
		return "unix:" + socket.Name
	}
	return listener.Addr().String()
}

// checkExposure refuses to offer the service to a network by accident.
func (o *options) checkExposure(log *zap.Logger) error {
	if _, isSocket := socketPath(o.listen); isSocket {
		return nil
	}
	address, err := net.ResolveTCPAddr("tcp", o.listen)
	switch {
	case err != nil:
		return fmt.Errorf("--listen: %w", err)
	case address.IP.IsLoopback():
	case o.tokenFile == "" && o.tlsClientCA == "" && !o.allowUnauthenticated:
		return fmt.Errorf("--listen %s reaches beyond loopback: give --token-file, --tls-client-ca or --allow-unauthenticated", o.listen)
	case o.tokenFile != "" && o.tlsCert == "":
		log.Warn("tokens will cross the network unencrypted unless something else encrypts them")
	}
	return nil
}
