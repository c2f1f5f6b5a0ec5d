//! Runs an engine in a confined child process.
