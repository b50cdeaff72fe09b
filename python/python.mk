.PHONY: test-python

test-python: ## Test the Python package, its installation and its Dask layer against real daemons
	cd python && PATH="$(python_tools):$$PATH" python -m pytest -q
