//! Bytecode as a file: its format, and recording, checking and running it.
