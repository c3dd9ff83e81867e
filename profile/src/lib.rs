//! What a profile shows, and its reports.
