# The deployment's targets. Paths are from the repository's root.

.PHONY: test-deploy

# DEPLOY_TEST_FLAGS goes to go test, as in DEPLOY_TEST_FLAGS='-v -run Chart'.
# The image builds have no network, and take modules from the host's cache.
# The tests are compiled as the CPU image is, so that the two share Go's build cache.
test-deploy: $(cuda_test_driver)/libcublas.so.12 ## Test the images, the chart, the alerts and the dashboard; needs root
	CGO_ENABLED=1 go list -deps -tags cuda ./cmd/... >/dev/null
	tools=$$(deploy/install-tools) && PATH=$$tools:$$PATH \
		CUDA_INCLUDE=$(CUDA_INCLUDE) CUDA_TEST_DRIVER=$(CURDIR)/$(cuda_test_driver) \
		CGO_ENABLED=0 GOFLAGS="$(GOFLAGS) -trimpath" go test -tags deploy -count=1 ./deploy $(DEPLOY_TEST_FLAGS)
