# The arm64 kernels, under the emulator in Debian's qemu-user.

.PHONY: test-arm64

arm64_dir := bin/arm64

# $(call emulate,MODEL,PACKAGE,CASE,FLAGS) runs a package's tests on a model of processor.
# CASE must be among those that pass, so that flags which match nothing fail.
emulate = qemu-aarch64 -cpu $(1) $(arm64_dir)/$(2).test -test.v -test.timeout 5m $(4) >$(arm64_dir)/log 2>&1 \
	&& grep -e '--- PASS: $(3) ' $(arm64_dir)/log || { grep -v -e '^===' -e '--- PASS' $(arm64_dir)/log; echo 'wanted $(3) on $(1)'; false; }

# These take seconds each when emulated, or reach no NEON kernel.
arm64_skipped := Blocks|Large|BatchedLarge|SegmentsLarge|Inexact|Sparse.*|TF32

# $(call test_on,MODEL,KERNELS,TYPE,OTHER TYPES) requires that the model gets those kernels.
# The screen's conformance case runs for TYPE.
define test_on
	@$(call emulate,$(1),gemm,TestKernelsEqualThePortableOnes/$(2),-test.run KernelsEqual)
	@$(call emulate,$(1),screen,TestKernelsComputeTheFormula,-test.run 'Formula|TooTight')
	@$(call emulate,$(1),cpu,TestNewChoosesTheProcessorsKernels,-test.run NewChooses -kernels $(2))
	@$(call emulate,$(1),cpu,TestConformance/.*screen=$(2)$(comma).*/Fused/ScreenedLarge/$(3),\
		-test.run 'Conformance/^$(subst +,.,$(2))$(comma).*threads=5/^(AddMM|Fused)$$//^($(3)|$(4))$$' -test.skip 'Conformance///^($(arm64_skipped))$$')
endef
comma := ,

test-arm64: ## Test the products and searches of arm64, with SDOT and without, under qemu-user
	GOOS=linux GOARCH=arm64 CGO_ENABLED=0 go test -c -vet=off -o $(arm64_dir)/ \
		./backend/cpu ./backend/cpu/internal/gemm ./backend/cpu/internal/screen
	$(call test_on,neoverse-n1,NEON+SDOT,float32,complex64)
	$(call test_on,cortex-a57,NEON,float64,float16|complex128)
