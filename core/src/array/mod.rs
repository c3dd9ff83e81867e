//! Bases, views on them, and how two views overlap.

mod base;
mod index;
mod layout;
mod overlap;
mod picks;
mod selection;
mod view;

pub use base::Fence;
pub(crate) use base::{Base, Key, Outlook, Stale, Storage};
pub use index::Index;
pub(crate) use layout::checked_bytes;
pub use layout::{Dims, Layout, MAX_AXES, broadcast_shapes, memory_order};
pub use overlap::{Overlap, overlap};
pub use picks::{Picks, Subscript};
pub(crate) use selection::{Formula, Stamp, Term};
pub use selection::{Selected, Selection};
pub use view::View;
