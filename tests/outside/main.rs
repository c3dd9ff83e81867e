//! Code that is built outside the workspace: plugins, and a program that embeds ndfuse.

mod embedding;
mod examples;
mod loading;
mod support;
