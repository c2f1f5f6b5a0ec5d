//! How a database server is reached: TLS, an SSH bastion and passwords that rotate.
