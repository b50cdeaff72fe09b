# The process tests that are too slow for `go test ./...`, or need proxies.

SOAK ?= 30s
PROXIES := $(or $(LINALGD_TOOLS),$(CURDIR)/.tools)/proxies

.PHONY: test-production soak bench-latency bench-live

test-production: ## Overload, a short soak, and rolling restarts through HAProxy and nginx
	test/install-proxies "$(PROXIES)"
	PATH="$(PROXIES)/bin:$$PATH" go test -count=1 -tags production ./test

soak: ## Mixed calls, cancellations, dying clients, frozen replicas and malformed streams, twice for SOAK=30s
	go test -count=1 -tags production -timeout 0 -v -run '^TestSoak' ./test -soak $(SOAK)

bench-latency: ## Small calls beside long products, and how soon a cancelled product stops
	go test -tags production -run '^$$' -bench 'Beside|Cancelled' -benchtime 5s ./test

bench-live: ## A frozen replica, overload, rotating data, a cold replica and a noisy neighbour
	go test -tags production -run '^$$' -bench Live -benchtime 1x ./test
