//! The compiled forms of one kernel, and the moment at which each becomes machine code.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ndfuse_core::backend::Report;
use ndfuse_core::kernel::Kernel;
use ndfuse_core::profile::compiling;

use crate::MachineCode;
use crate::jit::{self, Code, Direction, Specialization};
use crate::nest::{Axis, Nest};
use crate::program::{Access, Program};

/// The elements that a kernel interprets before it is emitted. Emitting takes about as long as they do.
const INTERPRETED_ELEMENTS: usize = 1 << 16;
const MOST_VARIANTS: usize = 32;
/// Machine code loads elements that are up to this many bytes apart. Those further apart are transposed in squares.
const LONGEST_STEP: usize = 56;
/// Each of fewer columns would wait for its total to be stored and loaded again.
const FEWEST_SUMMED_COLUMNS: usize = 16;

/// A kernel's programs, one for each pattern of access that launches have had.
#[derive(Default)]
pub struct Variants(Mutex<Vec<Arc<Variant>>>);

pub struct Variant {
    accesses: Vec<Access>,
    specialization: Specialization,
    pub program: Program,
    elements: AtomicUsize,
    code: OnceLock<Option<Code>>,
}

impl Variants {
    pub fn get(&self, kernel: &Kernel, accesses: &[Access], nest: &Nest) -> Arc<Variant> {
        let specialization = specialize(kernel, accesses, nest);
        let mut variants = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(variant) =
            variants.iter().find(|variant| variant.accesses == accesses && variant.specialization == specialization)
        {
            return variant.clone();
        }
        if variants.len() == MOST_VARIANTS {
            variants.remove(0);
        }
        let (program, elements, code) = (Program::new(kernel, accesses), AtomicUsize::new(0), OnceLock::new());
        let variant = Arc::new(Variant { accesses: accesses.to_vec(), specialization, program, elements, code });
        variants.push(variant.clone());
        variant
    }
}

fn specialize(kernel: &Kernel, accesses: &[Access], nest: &Nest) -> Specialization {
    let along = nest.along();
    let is_strided = |&arg: &usize| {
        // An argument that several tiles share is better gathered once.
        let moves = |axis: &Axis| axis.extent == 1 || axis.strides[arg] != 0;
        accesses[arg] == Access::Packed
            && !nest.flat
            && matches!(kernel.args[arg].size(), 4 | 8)
            && along.strides[arg].unsigned_abs() <= LONGEST_STEP
            && nest.axes.iter().all(moves)
            && kernel.loads(arg)
    };
    let sums = nest.sums.and(match (along.folded, nest.is_turned) {
        (true, _) => Some(Direction::AlongRows),
        (false, true) => Some(Direction::DownColumns(nest.axes[nest.down].extent)),
        (false, false) => (along.extent >= FEWEST_SUMMED_COLUMNS).then_some(Direction::DownColumns(1)),
    });
    Specialization {
        strided: (0..accesses.len()).filter(is_strided).map(|arg| (arg, along.strides[arg])).collect(),
        sums,
    }
}

impl Variant {
    /// Counts a launch of this size, and emits the code if it is time.
    pub fn warm(&self, elements: usize, mode: MachineCode, report: &mut Report) {
        let due = match mode {
            MachineCode::Off => false,
            MachineCode::Always => true,
            MachineCode::Auto => {
                self.program.steps.len() + self.program.lane_sums().count() + self.specialization.strided.len() > 1
                    && self.elements.fetch_add(elements, Relaxed) + elements >= INTERPRETED_ELEMENTS
            }
        };
        if due {
            self.code.get_or_init(|| {
                compiling(|| jit::emit(&self.program, &self.specialization)).inspect(|_| report.compilations += 1)
            });
        }
        report.machine_code |= self.code().is_some();
    }

    pub fn code(&self) -> Option<&Code> {
        self.code.get()?.as_ref()
    }
}
