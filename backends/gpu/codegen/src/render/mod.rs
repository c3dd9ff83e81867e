//! Writes a variant as C that both dialects compile.
//!
//! Array `n` is the parameter `an`, and the rest come in the struct `w`. Each level of the nest has a letter: `k`,
//! `m` and `c`, outermost first. For a level `k`, a group's box runs from `k_begin` to `k_end`, this thread is
//! `k_thread` of `k_threads` across it, and `k_atn` is the offset in array `n` of the present index.

/// Appends a formatted line to a [`Writer`].
macro_rules! emit {
    ($writer:expr, $($format:tt)*) => {{
        let text = format!($($format)*);
        $writer.line(&text)
    }};
}

mod addresses;
mod frame;
mod indexed;
mod lanes;
mod library;
mod map;
mod matmul;
mod random;
mod reduce;
mod scan;
mod values;

pub(crate) use library::fill;
pub(crate) use matmul::tile_side;
pub(crate) use values::can_apply;

use crate::driver::Device;
use crate::variant::{Form, Variant};

pub(crate) fn render(variant: &Variant, device: &Device) -> String {
    let mut writer = Writer { variant, windows: variant.kernel.windows(), text: String::new(), depth: 0 };
    writer.open_kernel(variant.spills(device.most_parameter_bytes));
    match &variant.form {
        Form::Map { pack } => writer.map(*pack),
        Form::Staged { arrays } => writer.staged_map(arrays),
        Form::Reduce { pass, pack, run, lanes } => writer.reduce(*pass, [*pack, *run], *lanes),
        Form::Scan { carried } => writer.scan(*carried),
        Form::Indexed { access, ndim, nodes } => writer.indexed(*access, *ndim, nodes),
        Form::Matmul => writer.matmul(),
        Form::Random(distribution) => writer.random(*distribution),
    }
    writer.close(1);
    with_library(&writer.text, device)
}

/// A kernel's text, after the types and the functions that it uses.
pub(crate) fn with_library(text: &str, device: &Device) -> String {
    let exact = if device.divides_exactly { "f32" } else { "f64" };
    let (types, functions) = (include_str!("../c/types.h"), library::definitions_for(text));
    format!("{types}typedef {exact} EXACT_f32;\ntypedef f64 EXACT_f64;\n\n{functions}\n{text}")
}

struct Writer<'a> {
    variant: &'a Variant,
    /// The window of each node.
    windows: Vec<Option<usize>>,
    text: String,
    depth: usize,
}

impl Writer<'_> {
    /// A line that ends in a brace opens a block.
    fn line(&mut self, line: &str) {
        self.text.extend(["    ".repeat(self.depth).as_str(), line, "\n"]);
        self.depth += usize::from(line.ends_with('{'));
    }

    fn close(&mut self, blocks: usize) {
        for _ in 0..blocks {
            self.depth -= 1;
            self.line("}");
        }
    }

    /// Whether a group is one thread, which needs no local memory and no barriers.
    fn is_alone(&self) -> bool {
        self.variant.threads == 1
    }
}
