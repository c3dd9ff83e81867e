//! The backend that rank 0's runtime sees.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ndfuse_core::backend::{Abilities, Arg, Backend, Buffer, Compiler, DeviceMemory, Place, Program, Report, Stage};
use ndfuse_core::bytecode::{Action, Instruction};
use ndfuse_core::kernel::Kernel;
use ndfuse_core::{DType, Error, Flags, Layout, Result};
use ndfuse_mpi_library::Comm;

use crate::command::{Array, Command, Counts, FilePart, Id, Loop, Message, Placement};
use crate::geometry::{outermost, span};
use crate::job::{Client, perform};
use crate::local::all_flags;
use crate::rank::{Answer, Payload, Rank};
use crate::room;

/// A device whose memory and work are spread over the ranks of an MPI job.
pub struct Ranks {
    name: String,
    comm: Comm,
    inner: &'static dyn Backend,
    client: Client,
    split_from: usize,
    /// The most that all ranks together could hold, in bytes.
    capacity: usize,
    next_id: AtomicU64,
    /// The ranks hear of these with the next command.
    freed: Arc<Mutex<Vec<Id>>>,
}

/// A base on the ranks. They make room for it when it is first used, since only then is its order in memory known.
struct Handle {
    id: Id,
    bytes: usize,
    /// The bytes at one index of its first long axis if it is in C order, or `None` if it is too small to split.
    row: Option<usize>,
    freed: Arc<Mutex<Vec<Id>>>,
}

impl Drop for Handle {
    fn drop(&mut self) {
        lock(&self.freed).push(self.id);
    }
}

impl Handle {
    fn placement(&self, first_use: Option<&Layout>) -> Placement {
        let whole = first_use.filter(|layout| layout.distinct_size() * layout.dtype.size() == self.bytes);
        let row = whole.and_then(|all| Some(all.strides[outermost(all, |_| true)?].unsigned_abs() * all.dtype.size()));
        Placement { id: self.id, bytes: self.bytes, row: self.row.map(|in_c_order| row.unwrap_or(in_c_order)) }
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Ranks {
    pub(crate) fn new(
        name: String,
        comm: Comm,
        inner: &'static dyn Backend,
        client: Client,
        split_from: usize,
        capacity: usize,
    ) -> Ranks {
        Ranks { name, comm, inner, client, split_from, capacity, next_id: AtomicU64::new(0), freed: Arc::default() }
    }

    pub fn count(&self) -> usize {
        self.comm.size()
    }

    /// What each rank has done so far.
    pub fn counts(&self) -> Result<Vec<Counts>> {
        Ok(self.command(&[], Command::Count, Payload::None)?.counts)
    }

    /// Has each rank write its part of a dense array into a file that exists. A failure to do so is an `Error::Value`.
    pub fn save(&self, array: Arg<'_>, file: FilePart) -> Result<()> {
        self.with_file(array, |id, addresses| Command::Save(id, addresses, file))
    }

    /// As [`Ranks::save`], the other way.
    pub fn load(&self, array: Arg<'_>, file: FilePart) -> Result<()> {
        self.with_file(array, |id, addresses| Command::Load(id, addresses, file))
    }

    fn with_file(&self, array: Arg<'_>, command: impl FnOnce(Id, Range<usize>) -> Command) -> Result<()> {
        let command = command(self.array(&array)?.id, span(array.layout));
        self.command(&[(array.buffer, Some(array.layout))], command, Payload::None).map(drop)
    }

    /// The buffer's handle, if it reaches as far as `end`.
    fn handle<'a>(&self, buffer: &'a Buffer, end: usize) -> Result<&'a Handle> {
        let handle = buffer.handle::<Handle>().filter(|handle| end <= handle.bytes);
        handle.ok_or_else(|| Error::Device(format!("the memory is not on '{}'", self.name)))
    }

    fn array(&self, arg: &Arg<'_>) -> Result<Array> {
        Ok(Array { id: self.handle(arg.buffer, span(arg.layout).end)?.id, layout: arg.layout.clone() })
    }

    fn with_rank<T>(&self, work: impl FnOnce(&mut Rank) -> Result<T>) -> Result<T> {
        work(lock(&self.client).as_mut().ok_or_else(|| Error::Device("the MPI job has ended".into()))?)
    }

    /// Has every rank perform a command that uses these buffers, perhaps through these layouts.
    fn command(
        &self,
        buffers: &[(&Buffer, Option<&Layout>)],
        command: Command,
        payload: Payload<'_>,
    ) -> Result<Answer> {
        self.with_rank(|rank| {
            let mut placed = Vec::<Placement>::new();
            for &(buffer, layout) in buffers {
                let handle = self.handle(buffer, 0)?;
                if !rank.has(handle.id) && placed.iter().all(|other| other.id != handle.id) {
                    placed.push(handle.placement(layout));
                }
            }
            let message = Message { freed: std::mem::take(&mut lock(&self.freed)), placed, command };
            rank.link.announce(&message)?;
            perform(rank, &message, payload)
        })
    }

    fn run(&self, args: &[Arg<'_>], command: impl FnOnce(Vec<Array>) -> Command) -> Result<Answer> {
        let arrays = args.iter().map(|arg| self.array(arg)).collect::<Result<_>>()?;
        let buffers: Vec<_> = args.iter().map(|arg| (arg.buffer, Some(arg.layout))).collect();
        self.command(&buffers, command(arrays), Payload::None)
    }
}

impl Backend for Ranks {
    fn name(&self) -> &str {
        &self.name
    }

    fn supports(&self, action: &Action, dtypes: &[DType]) -> bool {
        self.inner.supports(action, dtypes)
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
        let answer = self.run(&instruction.arrays().copied().collect::<Vec<_>>(), |arrays| {
            let mut arrays = arrays.into_iter();
            Command::Execute(Box::new(instruction.map(|_| arrays.next().expect("there is one for each"))))
        })?;
        Ok(Some(all_flags(answer.raised)))
    }
}

impl Compiler for Ranks {
    fn abilities(&self) -> Abilities {
        let mut abilities = Abilities::default();
        abilities.shifted_stores = self.inner.compiler().is_some_and(|inner| inner.abilities().shifted_stores);
        abilities
    }

    fn compile(&self, _: &Kernel) -> Result<Box<Program>> {
        // A kernel is smaller than its layouts, so it travels with them, and each rank keeps its own programs.
        Ok(Box::new(()))
    }

    unsafe fn launch(&self, stages: &[Stage<'_>]) -> Result<Report> {
        let mut report = Report::default();
        for (number, stage) in stages.iter().enumerate() {
            let args = stage.args.iter().map(|arg| match arg.place {
                Place::Buffer(buffer) => Arg { buffer, layout: arg.layout },
                Place::Local(_) => unreachable!("this compiler does not offer stages"),
            });
            let answer = self.run(&args.collect::<Vec<_>>(), |args| {
                let (kernel, shift) = (stage.kernel.clone(), stage.shift.map(|shift| (shift.axis, shift.reach)));
                let (shape, scalars) = (stage.shape.into(), stage.scalars.into());
                Command::Launch(Loop { kernel, shape, folded: stage.folded, args, scalars, shift })
            })?;
            report.raised.extend(answer.raised.into_iter().map(|(site, flags)| (number, site, flags)));
        }
        self.with_rank(|rank| {
            report.compilations = std::mem::take(&mut rank.local.compilations);
            report.machine_code = std::mem::take(&mut rank.local.machine_code);
            Ok(report)
        })
    }
}

impl DeviceMemory for Ranks {
    fn alloc(&self, bytes: usize, dtype: DType, shape: &[usize]) -> Result<Buffer> {
        if bytes > self.capacity {
            let (bytes, most, ranks) = (room::show(bytes), room::show(self.capacity), self.count());
            return Err(Error::Memory(format!(
                "Unable to allocate {bytes} for an array with shape {shape:?} and data type {dtype}: the {ranks} ranks \
                 can hold {most} together"
            )));
        }
        let (elements, rows) = (shape.iter().product::<usize>(), shape.iter().find(|&&extent| extent > 1));
        let row = (elements / rows.unwrap_or(&1)).max(1) * dtype.size();
        let row = (self.count() > 1 && elements >= self.split_from).then_some(row);
        let handle = Handle { id: self.next_id.fetch_add(1, Relaxed), bytes, row, freed: self.freed.clone() };
        Ok(Buffer::device(handle, bytes))
    }

    fn is_pooled(&self) -> bool {
        false
    }

    fn write(&self, buffer: &Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
        let addresses = offset..offset.saturating_add(bytes.len());
        let command = Command::Write(self.handle(buffer, addresses.end)?.id, addresses);
        self.command(&[(buffer, None)], command, Payload::From(bytes)).map(drop)
    }

    fn read(&self, buffer: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let addresses = offset..offset.saturating_add(bytes.len());
        let id = self.handle(buffer, addresses.end)?.id;
        if self.with_rank(|rank| rank.read_alone(id, &addresses, bytes))? {
            return Ok(());
        }
        self.command(&[], Command::Read(id, addresses), Payload::Into(bytes)).map(drop)
    }

    fn sync(&self) -> Result<()> {
        self.command(&[], Command::Sync, Payload::None).map(drop)
    }
}
