//! The backend that the runtime sees.

pub mod custom;
pub mod sharing;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ndfuse_core::backend::pool::Pool;
use ndfuse_core::backend::{
    Abilities, Arg, Backend, Buffer, Compiler, DeviceMemory, Place, Program, Report, Stage, StageArg,
};
use ndfuse_core::bytecode::{Action, Indexing, Instruction, Operand};
use ndfuse_core::kernel::{FoldOrder, Kernel};
use ndfuse_core::{DType, Error, Flags, Layout, Result};

use crate::disk_cache::DiskCache;
use crate::driver::{Device, Driver};
use crate::functions::Functions;
use crate::launch::{Array, BoundStage, Launcher, Picks, State};
use crate::memory::allocate;
use crate::process::Owned;
use crate::render::can_apply;
use crate::tuning::Tuning;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// By default, [`Tuning::for_device`].
    pub tuning: Option<Tuning>,
    pub disk_cache: Option<DiskCache>,
}

/// A backend on a device with memory of its own.
pub struct Gpu<D: Driver> {
    state: Mutex<State<D>>,
    driver: Owned<D>,
    tuning: Tuning,
}

impl<D: Driver> Gpu<D> {
    pub fn new(driver: D, options: Options) -> Gpu<D> {
        let tuning = options.tuning.unwrap_or_else(|| Tuning::for_device(driver.device()));
        Gpu { state: Mutex::new(State::new(Functions::new(options.disk_cache))), driver: Owned::new(driver), tuning }
    }

    pub fn device(&self) -> &Device {
        self.driver.device()
    }

    fn state(&self) -> MutexGuard<'_, State<D>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// # Safety
    /// As for [`Launcher::new`].
    unsafe fn with_launcher(&self, work: impl FnOnce(&mut Launcher<'_, D>) -> Result<()>) -> Result<()> {
        let driver = self.driver.get()?;
        let mut state = self.state();
        // SAFETY: the caller's promise is passed on.
        work(&mut unsafe { Launcher::new(driver, &self.tuning, &mut state) })
    }

    /// The buffer's memory, if it reaches as far as `end`.
    fn memory_of<'a>(&self, buffer: &'a Buffer, end: usize) -> Result<&'a D::Memory> {
        let memory = buffer.handle::<Owned<D::Memory>>().filter(|_| end <= buffer.bytes());
        memory.map(|memory| &**memory).ok_or_else(|| Error::Device(format!("the memory is not on '{}'", self.name())))
    }

    /// It counts the builds for `execute` too, which has no report.
    fn report(&self) -> Report {
        let mut report = Report::default();
        report.compilations = std::mem::take(&mut self.state().functions.builds);
        report
    }

    fn array<'a>(&self, buffer: &'a Buffer, layout: &'a Layout) -> Result<Array<'a, D::Memory>> {
        Ok(Array { memory: self.memory_of(buffer, 0)?, layout })
    }
}

impl<D: Driver> Backend for Gpu<D> {
    fn name(&self) -> &str {
        &self.device().name
    }

    fn supports(&self, action: &Action, _: &[DType]) -> bool {
        match action {
            Action::Map(op, signature) => can_apply(*op, op.computes_in(signature)),
            action if action.updates() => self.device().has_wide_atomics,
            _ => true,
        }
    }

    fn memory(&self) -> Option<&dyn DeviceMemory> {
        Some(self)
    }

    fn compiler(&self) -> Option<&dyn Compiler> {
        Some(self)
    }

    unsafe fn execute(&self, instruction: &Instruction<Arg<'_>>) -> Result<Option<Flags>> {
        if instruction.action.has_kernel() {
            return Ok(None);
        }
        let inputs = instruction.reads().map(|input| self.array(input.buffer, input.layout));
        let mut inputs = inputs.collect::<Result<Vec<_>>>()?;
        let out = self.array(instruction.out.buffer, instruction.out.layout)?;
        let work = |launcher: &mut Launcher<'_, D>| match instruction.action {
            Action::Scatter { add } => {
                inputs.swap(0, 1);
                let mut picks = Picks::new(&inputs[0].layout.shape);
                inputs.iter().for_each(|input| picks.push_array(input));
                match add {
                    true => launcher.add_at(&picks, out, instruction.out.buffer.is_foreign()),
                    false => launcher.scatter(&picks, out),
                }
            }
            Action::Index(indexing) => index(launcher, indexing, instruction, inputs, out),
            Action::Method(method) => launcher.method(method, &inputs, out),
            Action::Random { distribution, call } => {
                inputs.push(out);
                launcher.random(distribution, call, instruction, &inputs)
            }
            Action::Gather => {
                let mut picks = Picks::new(&inputs[1].layout.shape);
                picks.push_array(&inputs[1]);
                launcher.gather(inputs.remove(0), picks, out)
            }
            _ => launcher.matmul([inputs.remove(0), inputs.remove(0), out]),
        };
        // SAFETY: the caller vouches for the instruction's arrays.
        unsafe { self.with_launcher(work) }.map(|()| Some(Flags::NONE))
    }
}

impl<D: Driver> Compiler for Gpu<D> {
    fn abilities(&self) -> Abilities {
        Abilities::GPU
    }

    fn compile(&self, _: &Kernel) -> Result<Box<Program>> {
        // The code depends on the strides, which only a launch tells.
        Ok(Box::new(()))
    }

    unsafe fn launch(&self, stages: &[Stage<'_>]) -> Result<Report> {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.launch_in_order(stages, &vec![None; stages.len()]) }
    }

    unsafe fn launch_in_order(&self, stages: &[Stage<'_>], orders: &[Option<&FoldOrder>]) -> Result<Report> {
        let bound = stages.iter().zip(orders).map(|(stage, &order)| {
            let memories = stage.args.iter().map(|arg| match arg.place {
                Place::Buffer(buffer) => self.memory_of(buffer, 0).map(Some),
                Place::Local(_) => Ok(None),
            });
            Ok(BoundStage { stage, order, memories: memories.collect::<Result<_>>()? })
        });
        let bound = bound.collect::<Result<Vec<_>>>()?;
        // SAFETY: the caller vouches for the stages' arrays.
        unsafe { self.with_launcher(|launcher| launcher.stages(&bound)) }?;
        Ok(self.report())
    }

    unsafe fn launch_into(&self, stage: &Stage<'_>, consumer: &Instruction<StageArg<'_>>) -> Result<(Report, Flags)> {
        let arrays = stage.args.iter().map_while(|&StageArg { place, layout }| match place {
            Place::Buffer(buffer) => Some(self.array(buffer, layout)),
            Place::Local(_) => None,
        });
        let mut picks = Picks::of_stage(stage, &arrays.collect::<Result<Vec<_>>>()?);
        let mut inputs: Vec<_> = consumer.reads().collect();
        // The indices or the mask come first.
        if inputs.len() > 1 {
            inputs.swap(0, 1);
        }
        let source = inputs.pop_if(|_| consumer.action == Action::Gather);
        for input in inputs {
            match input.place {
                Place::Buffer(buffer) => picks.push_array(&self.array(buffer, input.layout)?),
                Place::Local(local) => {
                    let is_it = |arg: usize| matches!(stage.args[arg].place, Place::Local(own) if own == local);
                    let sink = stage.kernel.sinks.iter().find(|sink| is_it(sink.arg));
                    picks.push_node(sink.expect("the stage stores each local array").value);
                }
            }
        }
        let out = self.array(stored(&consumer.out), consumer.out.layout)?;
        let source = source.map(|source| self.array(stored(source), source.layout)).transpose()?;
        let work = |launcher: &mut Launcher<'_, D>| match (source, consumer.action) {
            (Some(source), _) => launcher.gather(source, picks, out),
            (_, Action::Index(_)) => launcher.compact(&picks, out),
            (_, Action::Scatter { add: true }) => launcher.add_at(&picks, out, stored(&consumer.out).is_foreign()),
            _ => launcher.scatter(&picks, out),
        };
        // SAFETY: the caller vouches for the arrays of both.
        unsafe { self.with_launcher(work) }.map(|()| (self.report(), Flags::NONE))
    }
}

/// Runs one of the `Index` instructions that the ability `indexes` names. The `inputs` are those that are arrays.
fn index<'a, D: Driver>(
    launcher: &mut Launcher<'_, D>,
    indexing: Indexing,
    instruction: &Instruction<Arg<'_>>,
    mut inputs: Vec<Array<'a, D::Memory>>,
    out: Array<'a, D::Memory>,
) -> Result<()> {
    let key = inputs.pop().expect("the last input is a key or a mask");
    if key.layout.dtype == DType::Bool {
        let mut picks = Picks::new(&key.layout.shape);
        [&key].into_iter().chain(&inputs).for_each(|array| picks.push_array(array));
        return launcher.compact(&picks, out);
    }
    match (indexing, &instruction.inputs[0]) {
        (Indexing::Take, _) => launcher.gather(inputs.remove(0), Picks::of_key(&key, &out.layout.shape), out),
        (_, Operand::Scalar(value)) => {
            let mut picks = Picks::of_key(&key, &key.layout.shape);
            picks.push_scalar(value);
            launcher.scatter(&picks, out)
        }
        (_, Operand::Array(values)) => {
            let mut picks = Picks::of_key(&key, &values.layout.shape);
            picks.push_array(&inputs[0]);
            launcher.scatter(&picks, out)
        }
    }
}

/// The buffer of a gather's source or of an output.
fn stored<'a>(arg: &StageArg<'a>) -> &'a Buffer {
    let Place::Buffer(buffer) = arg.place else { unreachable!("only keys, values and masks are local") };
    buffer
}

impl<D: Driver> DeviceMemory for Gpu<D> {
    fn alloc(&self, bytes: usize, dtype: DType, shape: &[usize]) -> Result<Buffer> {
        allocate(self.driver.get()?, bytes).map_err(|error| match error {
            Error::Memory(cause) => {
                Error::Memory(format!("{cause}, for an array with shape {shape:?} and data type {dtype}"))
            }
            other => other,
        })
    }

    fn pool(&self) -> Option<Arc<Pool>> {
        Some(self.state().pool.clone())
    }

    fn write(&self, buffer: &Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
        let memory = self.memory_of(buffer, offset.saturating_add(bytes.len()))?;
        // SAFETY: the range has just been checked.
        if bytes.is_empty() { Ok(()) } else { unsafe { self.driver.get()?.write(memory, offset, bytes) } }
    }

    fn read(&self, buffer: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let memory = self.memory_of(buffer, offset.saturating_add(bytes.len()))?;
        // SAFETY: the range has just been checked.
        if bytes.is_empty() { Ok(()) } else { unsafe { self.driver.get()?.read(memory, offset, bytes) } }
    }

    fn submit(&self) {
        if let Ok(driver) = self.driver.get() {
            driver.submit();
        }
    }

    fn sync(&self) -> Result<()> {
        self.driver.get()?.sync()
    }
}
