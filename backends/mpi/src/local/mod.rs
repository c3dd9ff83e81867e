//! The device inside one rank.

mod copies;
mod memory;
mod stepwise;

use std::sync::Arc;

pub use copies::Window;
pub use memory::{Bytes, Memory};
use ndfuse_core::backend::{Arg, Backend, Buffer, Place, Program, Shift, Stage, StageArg};
use ndfuse_core::bytecode::Instruction;
use ndfuse_core::kernel::{Addresses, Kernel, Site};
use ndfuse_core::{Error, Flags, Layout, Result, Scalar};
use rustc_hash::FxHashMap;

use crate::command::{Array, Loop};
use crate::formula::Formula;
use crate::geometry::span;
use memory::Pool;

const MOST_PROGRAMS: usize = 4096;

/// An array in the local device's memory, which it lies inside.
#[derive(Clone)]
pub struct Held {
    memory: Arc<Memory>,
    layout: Layout,
}

impl Held {
    pub fn new(memory: Arc<Memory>, layout: Layout) -> Held {
        let span = layout.byte_span();
        assert!(span.start >= 0 && span.end as usize <= memory.bytes(), "an array lies outside its memory");
        Held { memory, layout }
    }

    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    pub fn window(&self) -> Window {
        Window::whole(&self.memory)
    }

    fn arg(&self) -> Arg<'_> {
        Arg { buffer: &self.memory, layout: &self.layout }
    }
}

/// The exceptions of a kernel, and where they arose.
pub type Raised = Vec<(Site, Flags)>;

pub fn all_flags(raised: Raised) -> Flags {
    raised.into_iter().fold(Flags::NONE, |all, (_, flags)| all | flags)
}

pub struct Local {
    pub device: &'static dyn Backend,
    /// Draws random numbers.
    host: Box<dyn Backend>,
    programs: FxHashMap<Kernel, Box<Program>>,
    pub pool: Pool,
    /// What the device has reported since these were last taken.
    pub compilations: u64,
    pub machine_code: bool,
}

impl Local {
    pub fn new(device: &'static dyn Backend, host: Box<dyn Backend>) -> Local {
        Local {
            device,
            host,
            programs: FxHashMap::default(),
            pool: Pool::default(),
            compilations: 0,
            machine_code: false,
        }
    }

    pub fn is_on_host(&self) -> bool {
        self.device.memory().is_none()
    }

    /// A new array in C order.
    pub fn empty(&self, model: &Layout) -> Result<Held> {
        let layout = Layout::dense(model.dtype, &model.shape);
        Ok(Held::new(self.take(layout.size() * layout.dtype.size())?, layout))
    }

    /// Runs the loop's kernel on other arrays, which have one shape.
    pub fn launch(&mut self, work: &Loop, args: &[Held]) -> Result<Raised> {
        self.launch_with(work, args, &work.scalars, work.shift)
    }

    pub fn launch_with(
        &mut self,
        work: &Loop,
        args: &[Held],
        scalars: &[Scalar],
        shift: Option<(usize, usize)>,
    ) -> Result<Raised> {
        let Some(compiler) = self.device.compiler() else { return self.run_stepwise(work, args, scalars) };
        if !self.programs.contains_key(&work.kernel) {
            if self.programs.len() == MOST_PROGRAMS {
                self.programs.clear();
            }
            self.programs.insert(work.kernel.clone(), compiler.compile(&work.kernel)?);
        }
        let stage = Stage {
            kernel: &work.kernel,
            program: &*self.programs[&work.kernel],
            shape: &args[0].layout.shape,
            folded: work.folded,
            args: args.iter().map(|arg| StageArg { place: Place::Buffer(&arg.memory), layout: &arg.layout }).collect(),
            scalars,
            shift: shift.map(|(axis, reach)| Shift { axis, reach }),
            addresses: Addresses::NONE,
        };
        // SAFETY: held arrays lie inside their memory, which only this thread uses, and the program is the kernel's.
        let report = unsafe { compiler.launch(&[stage]) }?;
        self.compilations += report.compilations;
        self.machine_code |= report.machine_code;
        Ok(report.raised.into_iter().map(|(_, site, flags)| (site, flags)).collect())
    }

    pub fn execute(&self, instruction: &Instruction<&Held>) -> Result<Flags> {
        // SAFETY: held arrays lie inside their memory, which only this thread uses.
        let raised = unsafe { self.device.execute(&instruction.map(|array| array.arg())) }?;
        let (device, action) = (self.device.name(), instruction.action.name());
        raised.ok_or_else(|| Error::Device(format!("device '{device}' cannot run {action}")))
    }

    /// The elements in C order, on the host.
    pub fn elements(&mut self, array: &Held) -> Result<Bytes> {
        if array.layout.is_c_contiguous() {
            return self.read(&array.window(), &span(&array.layout));
        }
        let dense = self.empty(&array.layout)?;
        let [from, to] = [(0, array), (1, &dense)].map(|(id, held)| Array { id, layout: held.layout.clone() });
        self.launch(&Formula::copy(&from, &to, Flags::NONE), &[array.clone(), dense.clone()])?;
        self.elements(&dense)
    }

    /// Draws the elements from position `first` on. It is done on the host, so the bits are those of any other split.
    pub fn draw(&self, instruction: &Instruction<&Held>, first: usize) -> Result<()> {
        let read = |array: &&Held| self.read(&array.window(), &span(&array.layout));
        let mut parameters = instruction.reads().map(read).collect::<Result<Vec<_>>>()?;
        let out = instruction.out;
        self.overwrite(&out.window(), &span(&out.layout), |room| {
            let mut rooms = parameters.iter_mut().map(|bytes| &mut **bytes);
            let borrow = |bytes: &mut [u8], array: &Held| {
                // SAFETY: the bytes are the array's own or a copy in a new buffer, so aligned, and they outlive this.
                let buffer = unsafe { Buffer::borrowed(bytes.as_mut_ptr(), bytes.len()) };
                (buffer, Layout::dense(array.layout.dtype, &array.layout.shape))
            };
            let on_host = instruction.map(|array| borrow(rooms.next().unwrap_or(&mut *room), array));
            let on_host = on_host.map(|(buffer, layout)| Arg { buffer, layout });
            let hosts: [&dyn Backend; 2] = [&*self.host, &ndfuse_ndarray::Reference];
            // SAFETY: each layout fills its buffer, which only this thread uses.
            assert!(hosts.iter().any(|host| unsafe { host.draw_from(&on_host, first) }));
            Ok(())
        })
    }
}
