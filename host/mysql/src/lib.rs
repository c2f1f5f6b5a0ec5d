//! sqlmoat's MySQL and MariaDB client.
