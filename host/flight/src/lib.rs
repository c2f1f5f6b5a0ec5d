//! sqlmoat's Flight SQL capability.
