//! A backend that passes every call to another, and goes wrong at a chosen one.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use ndfuse_core::backend::{Abilities, Arg, Backend, Buffer, Compiler, DeviceMemory, Program, Report, Stage, StageArg};
use ndfuse_core::bytecode::Instruction;
use ndfuse_core::kernel::Kernel;
use ndfuse_core::{DType, Error, Flags, Result, Stop};

/// A launch of this many elements makes a flush listen for a stop. It must fold equal ones, and only one is computed.
pub const BALLAST: usize = 1 << 24;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// The call fails, and does nothing.
    Once,
    /// It and all later ones do.
    ForGood,
    /// A stop is asked for as the call begins.
    StopBefore,
    /// Or as it ends, which shows a launch that is wrongly run twice.
    StopAfter,
}

thread_local! {
    /// The fault, and the number of the call that has it.
    pub static PLANTED: Cell<Option<(Fault, usize)>> = const { Cell::new(None) };
    pub static CALLS: Cell<usize> = const { Cell::new(0) };
    pub static FLAG: &'static AtomicBool = Box::leak(Box::default());
}

pub fn stop() -> Stop {
    Stop(Some(FLAG.with(|flag| *flag)))
}

fn call<T>(kind: fn(String) -> Error, inner: impl FnOnce() -> Result<T>) -> Result<T> {
    let (number, ask) = (CALLS.replace(CALLS.get() + 1), || FLAG.with(|flag| flag.store(true, Relaxed)));
    match PLANTED.get().filter(|&(fault, at)| number == at || (fault == Fault::ForGood && number > at)) {
        None => inner(),
        Some((Fault::Once | Fault::ForGood, _)) => Err(kind("planted".into())),
        Some((Fault::StopBefore, _)) => {
            ask();
            inner()
        }
        Some((Fault::StopAfter, _)) => inner().inspect(|_| ask()),
    }
}

pub struct Flaky(pub Box<dyn Backend>);

impl Backend for Flaky {
    fn name(&self) -> &str {
        "flaky"
    }

    fn memory(&self) -> Option<&dyn DeviceMemory> {
        self.0.memory().map(|_| self as _)
    }

    fn compiler(&self) -> Option<&dyn Compiler> {
        Some(self)
    }

    unsafe fn execute(&self, instruction: &Instruction<Arg<'_>>) -> Result<Option<Flags>> {
        // SAFETY: the caller's promises are passed on.
        call(Error::Device, || unsafe { self.0.execute(instruction) })
    }
}

impl DeviceMemory for Flaky {
    fn alloc(&self, bytes: usize, dtype: DType, shape: &[usize]) -> Result<Buffer> {
        call(Error::Memory, || self.0.memory().unwrap().alloc(bytes, dtype, shape))
    }

    fn write(&self, buffer: &Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
        call(Error::Device, || self.0.memory().unwrap().write(buffer, offset, bytes))
    }

    fn read(&self, buffer: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<()> {
        call(Error::Device, || self.0.memory().unwrap().read(buffer, offset, bytes))
    }

    fn sync(&self) -> Result<()> {
        call(Error::Device, || self.0.memory().unwrap().sync())
    }
}

impl Compiler for Flaky {
    fn abilities(&self) -> Abilities {
        self.0.compiler().unwrap().abilities()
    }

    fn compile(&self, kernel: &Kernel) -> Result<Box<Program>> {
        call(Error::Device, || self.0.compiler().unwrap().compile(kernel))
    }

    unsafe fn launch_into(&self, stage: &Stage<'_>, consumer: &Instruction<StageArg<'_>>) -> Result<(Report, Flags)> {
        // SAFETY: the caller's promises are passed on.
        call(Error::Device, || unsafe { self.0.compiler().unwrap().launch_into(stage, consumer) })
    }

    unsafe fn launch(&self, stages: &[Stage<'_>]) -> Result<Report> {
        let compiler = self.0.compiler().unwrap();
        // SAFETY: the caller's promises are passed on, for the whole of each stage or for its first element.
        call(Error::Device, || unsafe {
            match stages {
                [stage] if stage.shape == [BALLAST] => {
                    compiler.launch(&[Stage { shape: &[2], args: stage.args.clone(), ..*stage }])
                }
                _ => compiler.launch(stages),
            }
        })
    }
}
