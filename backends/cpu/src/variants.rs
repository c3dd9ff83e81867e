//! The compiled forms of one kernel, and the moment at which each becomes machine code.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ndfuse_core::backend::Report;
use ndfuse_core::kernel::Kernel;
use ndfuse_core::profile::compiling;

use crate::MachineCode;
use crate::jit::{self, Code};
use crate::program::{Access, Program};

/// The elements that a kernel interprets before it is emitted. Emitting takes about as long as they do.
const INTERPRETED_ELEMENTS: usize = 1 << 16;
const MOST_VARIANTS: usize = 16;

/// A kernel's programs, one for each pattern of access that launches have had.
#[derive(Default)]
pub struct Variants(Mutex<Vec<Arc<Variant>>>);

pub struct Variant {
    accesses: Vec<Access>,
    pub program: Program,
    elements: AtomicUsize,
    code: OnceLock<Option<Code>>,
}

impl Variants {
    pub fn get(&self, kernel: &Kernel, accesses: &[Access]) -> Arc<Variant> {
        let mut variants = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(variant) = variants.iter().find(|variant| variant.accesses == accesses) {
            return variant.clone();
        }
        if variants.len() == MOST_VARIANTS {
            variants.remove(0);
        }
        let (program, elements, code) = (Program::new(kernel, accesses), AtomicUsize::new(0), OnceLock::new());
        let variant = Arc::new(Variant { accesses: accesses.to_vec(), program, elements, code });
        variants.push(variant.clone());
        variant
    }
}

impl Variant {
    /// Counts a launch of this size, and emits the code if it is time.
    pub fn warm(&self, elements: usize, mode: MachineCode, report: &mut Report) {
        let due = match mode {
            MachineCode::Off => false,
            MachineCode::Always => true,
            MachineCode::Auto => {
                self.program.steps.len() + self.program.lane_sums().count() > 1
                    && self.elements.fetch_add(elements, Relaxed) + elements >= INTERPRETED_ELEMENTS
            }
        };
        if due {
            self.code.get_or_init(|| compiling(|| jit::emit(&self.program)).inspect(|_| report.compilations += 1));
        }
        report.machine_code |= self.code().is_some();
    }

    pub fn code(&self) -> Option<&Code> {
        self.code.get()?.as_ref()
    }
}
