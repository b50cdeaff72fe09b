package main

import (
	"context"
	"crypto/tls"
	"net"
	"path/filepath"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/linalgd/linalgd/backend"
	"github.com/linalgd/linalgd/backend/cpu"
	"github.com/linalgd/linalgd/internal/daemontest"
	"github.com/linalgd/linalgd/server"
	"github.com/linalgd/linalgd/tensor/tensorfile"
)

// servers starts a script's servers. One certificate serves both sides.
type servers struct {
	authority *daemontest.Authority
	pair      daemontest.Certificate
}

// serve VARIABLE WORD... starts a server on loopback for the rest of the script,
// and puts its address in the variable. The words are:
//
//	silent  listen, but never answer
//	token   require the token "secret"
//	tls     require mutual TLS, for which a client has the files $CA, $CERT and $KEY
//	FILE    preload it under the name before its extension
func (v servers) serve(ts *testscript.TestScript, _ bool, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Setenv(args[0], listener.Addr().String())
	ts.Defer(func() { _ = listener.Close() })

	var config server.Config
	var preloads []string
	for _, word := range args[1:] {
		switch word {
		case "silent":
			return
		case "token":
			config.Authenticate = func(token string) (string, bool) { return "caller", token == "secret" }
		case "tls":
			config.TLS = v.authority.ClientTLS(v.pair)
			config.TLS.ClientAuth, config.TLS.ClientCAs = tls.RequireAndVerifyClientCert, config.TLS.RootCAs
			ts.Setenv("CA", v.authority.CertFile)
			ts.Setenv("CERT", v.pair.CertFile)
			ts.Setenv("KEY", v.pair.KeyFile)
		default:
			preloads = append(preloads, word)
		}
	}
	config.Devices = []backend.Device{cpu.New()}
	s, err := server.New(config)
	ts.Check(err)
	ts.Defer(func() { _ = s.Shutdown(context.Background()) })
	for _, name := range preloads {
		t, err := tensorfile.Read(ts.MkAbs(name))
		ts.Check(err)
		ts.Check(s.Preload(strings.TrimSuffix(name, filepath.Ext(name)), t))
	}
	go func() { _ = s.Serve(listener) }()
}
