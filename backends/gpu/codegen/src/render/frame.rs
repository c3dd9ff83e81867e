//! What all forms share: the parameters, a thread's place in the grid, and the loops over the levels.

use std::fmt;

use super::Writer;
use super::lanes::CALL_LANES;
use super::library::type_name;
use crate::addresses::loaded_everywhere;
use crate::driver::ENTRY_POINT;
use crate::nest::Level;
use crate::variant::{Form, Pass, Step, Variant, Word, own};

impl fmt::Display for Level {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(["k", "m", "c"][*self as usize])
    }
}

impl fmt::Display for Word {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Word::Count(level) => write!(formatter, "{level}_count"),
            Word::Tile(level) => write!(formatter, "{level}_tile"),
            Word::Groups(level) => write!(formatter, "{level}_groups"),
            Word::Shift(level) => write!(formatter, "{level}_shift"),
            Word::Extent(axis) => write!(formatter, "extent{axis}"),
            Word::Offset(track) => write!(formatter, "offset{track}"),
            Word::Stride { track, axis } => write!(formatter, "stride{track}_{axis}"),
            Word::Address(number) => write!(formatter, "address{number}"),
            Word::Own(number) => write!(formatter, "own{number}"),
        }
    }
}

impl Variant {
    /// How far inner index `c` is from index 0 along a track, as a term to append.
    pub(super) fn along(&self, track: usize) -> String {
        match self.steps[track] {
            Step::Zero => String::new(),
            Step::Unit => " + c".into(),
            Step::Any => format!(" + c * w.{}", Word::Stride { track, axis: self.ndim - 1 }),
            Step::Uneven => {
                let (axes, mut rest) = (self.axes(Level::Inner), "c".to_string());
                let term = |axis: usize| {
                    let index = if axis == axes.start { rest.clone() } else { format!("{rest} % w.extent{axis}") };
                    rest += &format!(" / w.extent{axis}");
                    format!(" + {index} * w.{}", Word::Stride { track, axis })
                };
                axes.clone().rev().map(term).collect()
            }
        }
    }

    /// A track's offset at the present indices.
    pub(super) fn offset(&self, track: usize) -> String {
        format!("m_at{track}{}", self.along(track))
    }

    /// An array's element at the present indices.
    pub(super) fn element(&self, array: usize) -> String {
        format!("a{array}[{}]", self.offset(array))
    }

    /// The start of the declaration of the parameter struct, up to its name.
    pub(super) fn words_type(&self) -> String {
        let scalars = self.scalars().flat_map(|(scalar, dtype)| {
            (0..dtype.size().div_ceil(8)).map(move |word| format!("u64 s{scalar}_{word}; "))
        });
        let words: Vec<String> = self.words().map(|word| word.to_string()).collect();
        format!("typedef struct ALIGNED(8) {{ {}idx {}; }}", scalars.collect::<String>(), words.join(", "))
    }

    fn is_written(&self, array: usize) -> bool {
        match self.form {
            Form::Matmul => array == 2,
            // The arrays that a form adds to the kernel's own are in no sink.
            _ => !self.kernel.loads(array) || self.kernel.sinks.iter().any(|sink| sink.arg == array),
        }
    }
}

impl Writer<'_> {
    pub(super) fn open_kernel(&mut self, spills: bool) {
        let variant = self.variant;
        emit!(self, "typedef i{} idx;", 8 * variant.index_bytes());
        emit!(self, "{} Words;", variant.words_type());

        // A group that merges reads what others have written, which the compiler must not assume away.
        let merges = matches!(variant.form, Form::Reduce { pass: Pass::PartsAndMerge, .. });
        let array = |(array, &dtype)| match (variant.is_written(array), type_name(dtype)) {
            (true, name) if merges => format!("GLOBAL {name}* a{array}, "),
            (true, name) => format!("GLOBAL {name}* RESTRICT a{array}, "),
            (false, name) => format!("GLOBAL const {name}* RESTRICT a{array}, "),
        };
        let arrays: String = variant.kernel.args.iter().enumerate().map(array).collect();
        let words = if spills { "GLOBAL const Words* RESTRICT spilled" } else { "const Words w" };
        emit!(self, "KERNEL({}) {}({arrays}{words}) {{", variant.threads, ENTRY_POINT.to_string_lossy());
        self.body_start = self.text.len();
        if spills {
            emit!(self, "const Words w = *spilled;");
        }
        self.locate_thread();
    }

    pub(super) fn locate_thread(&mut self) {
        emit!(self, "const idx thread = THREAD, group = GROUP;");
        emit!(self, "const idx c_group = group % w.c_groups, row_group = group / w.c_groups;");
        emit!(self, "const idx m_group = row_group % w.m_groups, k_group = row_group / w.m_groups;");
        for (at, below) in Level::ALL.into_iter().zip(["(w.m_shift + w.c_shift)", "w.c_shift", "0"]) {
            emit!(self, "const idx {at}_begin = {at}_group * w.{at}_tile, {at}_left = w.{at}_count - {at}_begin;");
            emit!(self, "const idx {at}_end = {at}_begin + ({at}_left < w.{at}_tile ? {at}_left : w.{at}_tile);");
            if self.is_alone() {
                emit!(self, "const idx {at}_threads = 1, {at}_thread = 0;");
            } else {
                emit!(self, "const idx {at}_threads = 1 << w.{at}_shift;");
                emit!(self, "const idx {at}_thread = thread >> {below} & ({at}_threads - 1);");
            }
        }
    }

    /// Defines every track's offset at the present index of the outer or the middle level.
    pub(super) fn offsets(&mut self, level: Level) {
        let (axes, mut rest) = (self.variant.axes(level), level.to_string());
        for axis in axes.clone().skip(1).rev() {
            emit!(self, "const idx index{axis} = {rest} % w.extent{axis}, rest{axis} = {rest} / w.extent{axis};");
            rest = format!("rest{axis}");
        }
        if !axes.is_empty() {
            emit!(self, "const idx index{} = {rest};", axes.start);
        }
        for track in 0..self.variant.steps.len() {
            let start = if level == Level::Outer { format!("w.offset{track}") } else { format!("k_at{track}") };
            let terms: String = axes.clone().map(|axis| format!(" + index{axis} * w.stride{track}_{axis}")).collect();
            emit!(self, "const idx {level}_at{track} = {start}{terms};");
        }
    }

    /// Opens the loop over this thread's indices of a level.
    pub(super) fn open_level(&mut self, at: Level) {
        if self.variant.axes(at).is_empty() {
            emit!(self, "if ({at}_thread == 0) {{");
        } else {
            emit!(self, "for (idx {at} = {at}_begin + {at}_thread; {at} < {at}_end; {at} += {at}_threads) {{");
        }
        if at != Level::Inner {
            self.offsets(at);
        }
    }

    /// Opens a loop over a level that all threads run equally often, as barriers need. The index may pass the end.
    pub(super) fn open_in_step(&mut self, at: Level) {
        emit!(self, "for (idx {at}_base = {at}_begin; {at}_base < {at}_end; {at}_base += {at}_threads) {{");
        emit!(self, "const idx {at} = {at}_base + {at}_thread;");
    }

    /// Computes the values at this thread's inner indices, and has `then` write what follows for each. A thread
    /// moves packs where it can, and takes its elements a `run` at a time where it cannot.
    pub(super) fn inner_loops(&mut self, [pack, run]: [usize; 2], then: &dyn Fn(&mut Self)) {
        let variant = self.variant;
        if self.calls_in_vectors() {
            self.open_blocks(CALL_LANES);
            self.lane_loops(CALL_LANES, then);
            return self.close(1);
        }
        if pack > 1 {
            emit!(self, "const idx c_packed = w.{} ? c_end & -{pack} : c_begin;", Word::Own(own::ALIGNED));
            self.packed_loop(pack, then);
        }
        if run > 1 {
            // The runs go round the threads, on from the last pack.
            let from = if pack > 1 { "c_packed" } else { "c_begin" };
            let first = format!("{from} + ((c_thread - ({from} - c_begin) / {run}) & (c_threads - 1)) * {run}");
            emit!(self, "for (idx first = {first}; first < c_end; first += c_threads * {run}) {{");
            emit!(self, "for (idx c = first; c < first + {run} && c < c_end; c++) {{");
        } else if pack > 1 {
            emit!(self, "for (idx c = c_packed + c_thread; c < c_end; c += c_threads) {{");
        } else {
            self.open_level(Level::Inner);
        }
        self.values(&|array| variant.element(array));
        then(self);
        self.close(1 + usize::from(run > 1));
    }

    fn packed_loop(&mut self, pack: usize, then: &dyn Fn(&mut Self)) {
        let variant = self.variant;
        let kernel = &variant.kernel;
        let (loaded, in_group) = (loaded_everywhere(kernel), self.in_group);
        let space = |array: usize| if in_group.contains(&array) { "SHARED" } else { "GLOBAL" };
        let is_loaded = |array: usize| loaded[array];
        let is_stored = |array: usize| kernel.sinks.iter().any(|sink| sink.arg == array && sink.fold.is_none());
        let is_packed = |array: &usize| variant.steps[*array] == Step::Unit && (is_loaded(*array) || is_stored(*array));
        let packed: Vec<usize> = (0..kernel.args.len()).filter(is_packed).collect();

        emit!(self, "for (idx first = c_begin + c_thread * {pack}; first < c_packed; first += c_threads * {pack}) {{");
        for &array in &packed {
            let (name, bytes) = (type_name(kernel.args[array]), pack * kernel.args[array].size());
            emit!(self, "typedef struct ALIGNED({bytes}) {{ {name} at[{pack}]; }} Pack{array};");
            let load = format!(" = *({} const Pack{array}*)(a{array} + (m_at{array} + first))", space(array));
            emit!(self, "Pack{array} pack{array}{};", if is_loaded(array) { &load } else { "" });
        }
        emit!(self, "#pragma unroll");
        emit!(self, "for (idx member = 0; member < {pack}; member++) {{");
        emit!(self, "const idx c = first + member;");
        self.values(&|array| {
            if packed.contains(&array) { format!("pack{array}.at[member]") } else { variant.element(array) }
        });
        then(self);
        self.close(1);
        for array in packed.into_iter().filter(|&array| is_stored(array)) {
            emit!(self, "*({} Pack{array}*)(a{array} + (m_at{array} + first)) = pack{array};", space(array));
        }
        self.close(1);
    }
}
