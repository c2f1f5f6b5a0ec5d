//! sqlmoat's files capability: SQL over granted data files.
