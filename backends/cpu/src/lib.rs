//! The tuned CPU backend of ndfuse.
//!
//! A kernel runs over tiles that fit the first-level cache. `nest` chooses the tiles, `program` turns the kernel into
//! steps on them, and `interpret` runs the steps. That is the first tier. Once a kernel has done enough work, `jit`
//! replaces each run of simple steps by one loop of machine code, with the same bits. `schedule` shares out the tiles.

mod indexed;
mod interpret;
mod jit;
mod linalg;
mod methods;
mod nest;
mod program;
mod random;
mod schedule;
mod scratch;
mod short_circuit;
mod single;
mod stacks;
mod stream;
mod strided;
mod sums;
mod terms;
mod threads;
mod variants;

use std::num::NonZeroUsize;

use ndfuse_core::backend::{Abilities, Arg, Backend, Compiler, Memo, Program, Report, Stage, StageArg, Surveyor};
use ndfuse_core::bytecode::{Action, Instruction};
use ndfuse_core::kernel::{FoldOrder, Kernel};
use ndfuse_core::{Flags, Result};

pub use linalg::{Blas, multiply_if_small, use_blas};
use schedule::Schedule;
use single::Kernels;
use threads::Threads;
pub use threads::{limit_threads, share_work, thread_limit};
use variants::Variants;

/// When kernels become machine code. On a processor without an emitter, they never do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MachineCode {
    Off,
    /// Once a kernel has enough work to repay it.
    #[default]
    Auto,
    Always,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// How many threads run a kernel, the caller's included. By default, one for each processor.
    pub threads: Option<NonZeroUsize>,
    pub machine_code: MachineCode,
}

pub struct Cpu {
    threads: &'static Threads,
    machine_code: MachineCode,
    kernels: Kernels,
}

impl Cpu {
    pub fn new(options: Options) -> Cpu {
        let count = options.threads.or_else(|| std::thread::available_parallelism().ok()).map_or(1, usize::from);
        let machine_code = if Cpu::emits_machine_code() { options.machine_code } else { MachineCode::Off };
        Cpu { threads: Threads::shared(count, |known| known == count), machine_code, kernels: Kernels::default() }
    }

    /// Whether there is an emitter for this processor.
    pub fn emits_machine_code() -> bool {
        jit::is_available()
    }
}

impl Backend for Cpu {
    fn name(&self) -> &str {
        "cpu"
    }

    fn compiler(&self) -> Option<&dyn Compiler> {
        Some(self)
    }

    unsafe fn execute(&self, instruction: &Instruction<Arg<'_>>) -> Result<Option<Flags>> {
        // SAFETY: the caller's promises are passed on.
        unsafe {
            match instruction.action {
                Action::Map(..) | Action::Fold { .. } => self.run_single(instruction).map(Some),
                Action::Range => Ok(Some(single::range(&instruction.out))),
                Action::Gather | Action::Scatter { .. } | Action::Index(_) => {
                    indexed::execute(self.threads, instruction, None).map(Some)
                }
                Action::Method(method) => methods::run(self.threads, method, instruction).map(|()| Some(Flags::NONE)),
                Action::Random { distribution, call } => {
                    Ok(Some(random::fill(self.threads, distribution, call, 0, instruction)))
                }
                Action::Matmul => linalg::matmul(self.threads, instruction).map(Some),
            }
        }
    }

    unsafe fn multiply_twice(&self, products: &[Instruction<Arg<'_>>; 2]) -> Result<[Flags; 2]> {
        // SAFETY: the caller's promises are passed on.
        unsafe {
            match linalg::sweep(self.threads, products, None)? {
                Some(raised) => Ok(raised),
                None => Ok([linalg::matmul(self.threads, &products[0])?, linalg::matmul(self.threads, &products[1])?]),
            }
        }
    }

    fn indexes(&self) -> bool {
        true
    }

    fn surveyor(&self) -> Option<&dyn Surveyor> {
        Some(self)
    }

    unsafe fn draw_from(&self, instruction: &Instruction<Arg<'_>>, first: usize) -> bool {
        let Action::Random { distribution, call } = instruction.action else { return false };
        // SAFETY: the caller's promises are passed on.
        unsafe { random::fill(self.threads, distribution, call, first, instruction) };
        true
    }
}

impl Compiler for Cpu {
    fn abilities(&self) -> Abilities {
        Abilities::CPU
    }

    fn compile(&self, _: &Kernel) -> Result<Box<Program>> {
        // The steps depend on the strides, which only a launch tells.
        Ok(Box::new(Variants::default()))
    }

    unsafe fn launch(&self, stages: &[Stage<'_>]) -> Result<Report> {
        let orders: Vec<_> = stages.iter().map(Stage::likely_order).collect();
        // SAFETY: the caller's promises are passed on.
        unsafe { self.launch_in_order(stages, &orders.iter().map(Option::as_ref).collect::<Vec<_>>()) }
    }

    unsafe fn launch_into(&self, stage: &Stage<'_>, consumer: &Instruction<StageArg<'_>>) -> Result<(Report, Flags)> {
        // SAFETY: the caller's promises are passed on.
        unsafe { schedule::launch_into(self.threads, self.machine_code, stage, consumer) }
    }

    unsafe fn launch_in_order(&self, stages: &[Stage<'_>], orders: &[Option<&FoldOrder>]) -> Result<Report> {
        // SAFETY: the caller's promises are passed on.
        unsafe { schedule::launch(self.threads, self.machine_code, stages, orders, &mut None) }
    }

    unsafe fn launch_again(
        &self,
        stages: &[Stage<'_>],
        orders: &[Option<&FoldOrder>],
        memo: &mut Memo,
    ) -> Result<Report> {
        let schedule = memo.get_or_insert_with(|| Box::new(None::<Schedule>));
        let schedule = schedule.downcast_mut().expect("the memo came from this backend");
        // SAFETY: the caller's promises are passed on.
        unsafe { schedule::launch(self.threads, self.machine_code, stages, orders, schedule) }
    }
}
