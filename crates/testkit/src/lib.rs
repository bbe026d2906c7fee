//! A scripted model and other help for tests, benchmarks and the demo.
