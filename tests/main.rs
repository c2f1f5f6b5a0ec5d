//! End-to-end tests of the real binary. They are one test binary, since each takes long to link.

mod adbc;
mod agent;
mod approval;
mod audit;
mod cases;
mod catalog;
mod check;
mod command_line;
mod components;
mod conformance;
mod export;
#[cfg(target_os = "linux")]
mod faults;
mod files;
mod files_confinement;
mod files_faults;
mod files_filters;
mod files_policy;
mod flight;
mod guide;
mod hostile_guest;
mod http;
mod limits;
mod mysql;
mod packages;
mod policy;
mod postgresql;
mod profiles;
mod protocol;
mod readers;
mod redaction;
#[cfg(target_os = "linux")]
mod reload;
mod saved;
mod scan;
mod sql_explorer;
mod sqlite_files;
mod sqlpad;
mod start_up;
mod support;
mod view;
#[cfg(target_os = "linux")]
mod worker;
