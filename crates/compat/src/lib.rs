//! Internal to rowproof: other products' files and tables, each whole in one folder. No other crate knows their words.

#![cfg_attr(not(test), warn(unused_crate_dependencies))]

pub mod asntdiff;
pub mod datacompj;
pub mod hvr;

/// The outputs that a job's options can ask for. The DIFF table is last, so that no refusal follows its creation.
pub const EXPORTERS: &[rowproof_app::Exporter] = &[hvr::export, asntdiff::export];
