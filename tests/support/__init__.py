"""What the tests, the benchmarks and the demo share: loading the add-on, building scenes, measuring light."""
