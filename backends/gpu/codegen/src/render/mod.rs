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
mod compact;
mod frame;
mod indexed;
mod lanes;
mod library;
mod map;
mod matmul;
mod random;
mod reduce;
mod rows;
mod scan;
mod values;

pub(crate) use library::fill;
pub(crate) use matmul::tile_side;
pub(crate) use rows::render_rows;
pub(crate) use values::can_apply;

use crate::driver::Device;
use crate::variant::{Form, Variant};

pub(crate) fn render(variant: &Variant, device: &Device) -> String {
    let mut writer = Writer::new(variant);
    writer.open_kernel(variant.spills(device.most_parameter_bytes));
    writer.body();
    with_library(&writer.finish(), variant.threads, device)
}

/// A kernel's text, after the types and the functions that it uses.
pub(crate) fn with_library(text: &str, threads: usize, device: &Device) -> String {
    let exact = if device.divides_exactly { "f32" } else { "f64" };
    let (types, functions) = (include_str!("../c/types.h"), library::definitions_for(text));
    format!(
        "#define THREADS {threads}\n{types}typedef {exact} EXACT_f32;\ntypedef f64 EXACT_f64;\n\n{functions}\n{text}"
    )
}

struct Writer<'a> {
    variant: &'a Variant,
    /// The window of each node.
    windows: Vec<Option<usize>>,
    /// The arrays that are in local memory.
    in_group: &'a [usize],
    text: String,
    depth: usize,
    /// The declarations of local memory, which OpenCL allows only in the kernel's outermost block, and where that starts.
    locals: String,
    body_start: usize,
}

impl<'a> Writer<'a> {
    fn new(variant: &'a Variant) -> Writer<'a> {
        let (text, locals) = Default::default();
        Writer { variant, windows: variant.kernel.windows(), in_group: &[], text, depth: 0, locals, body_start: 0 }
    }

    fn body(&mut self) {
        match &self.variant.form {
            Form::Map { pack } => self.map(*pack),
            Form::Staged { arrays } => self.staged_map(arrays),
            Form::Reduce { pass, pack, run, lanes } => self.reduce(*pass, [*pack, *run], *lanes),
            Form::Scan { carried } => self.scan(*carried),
            Form::Indexed { access, keys, ndim, nodes } => self.indexed(*access, *keys, *ndim, nodes),
            Form::Count { mask } => self.count(*mask),
            Form::Compact { mask, value } => self.compact(*mask, *value),
            Form::Matmul => self.matmul(),
            Form::Random(distribution) => self.random(*distribution),
        }
    }

    /// Closes the kernel, and returns its text.
    fn finish(mut self) -> String {
        self.close(1);
        self.text.insert_str(self.body_start, &self.locals);
        self.text
    }

    /// Declares an array in local memory, unless that has been done.
    fn declare_local(&mut self, element: &str, name: &str, length: usize) {
        let declaration = format!("    LOCAL {element} {name}[{length}];\n");
        if !self.locals.contains(&declaration) {
            self.locals += &declaration;
        }
    }

    /// Has the threads of a group wait for each other.
    fn meet(&mut self) {
        if !self.is_alone() {
            self.line("BARRIER;");
        }
    }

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
