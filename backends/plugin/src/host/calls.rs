//! The backend's methods, as calls of a plugin's functions.

use std::ptr::null_mut;

use ndfuse_core::backend::{Arg, Backend, Buffer, Compiler, DeviceMemory, Place, Program, Report, Stage, StageArg};
use ndfuse_core::bytecode::{Action, Instruction, Operand};
use ndfuse_core::kernel::{Kernel, Site};
use ndfuse_core::{DType, Error, Flags, Layout, Result, Scalar};

use super::Plugin;
use super::connection::Lent;
use crate::abi::{self, Handle};
use crate::numbers::{Numbered, axes_bits, flags_of};

/// Calls a function of the device with its state, these arguments and a reply. It must stand in an `unsafe` block.
macro_rules! call {
    ($plugin:ident.$function:ident($($argument:expr),*)) => {
        $plugin.connection.call(stringify!($function), $plugin.connection.device.$function, |function, state, reply| {
            function(state, $($argument,)* reply)
        })
    };
}

struct Compiled {
    /// It comes first so that it is released while the kernel is still there.
    program: Option<Lent>,
    kernel: Box<abi::Kernel>,
    _lists: (Vec<u32>, Vec<abi::Node>, Vec<abi::Sink>),
}

// SAFETY: the kernel points only into the lists, which never change.
unsafe impl Send for Compiled {}
// SAFETY: as for `Send`.
unsafe impl Sync for Compiled {}

impl Plugin {
    /// Work that has no numbers is never said to be supported, so this fails only on a fault of the planner.
    fn numbered<T>(&self, encoded: Option<T>) -> Result<T> {
        encoded.ok_or_else(|| Error::Device(format!("plugin '{}' was given work that it cannot know", self.name())))
    }

    /// The plugin's handle for a buffer, or the address of one on the host. The buffer must reach as far as `end`.
    fn handle(&self, buffer: &Buffer, end: usize) -> Result<Handle> {
        let handle = buffer.handle::<Lent>().map_or(buffer.host_ptr().cast(), |lent| lent.handle);
        let outside = || Error::Device(format!("a transfer reaches outside its memory on '{}'", self.name()));
        (end <= buffer.bytes()).then_some(handle).ok_or_else(outside)
    }

    fn array(&self, buffer: &Buffer, layout: &Layout) -> Result<abi::Operand> {
        Ok(abi::Operand {
            scalar: std::ptr::null(),
            memory: self.handle(buffer, 0)?,
            bytes: buffer.bytes(),
            offset: layout.offset,
            shape: layout.shape.as_ptr(),
            strides: layout.strides.as_ptr(),
            ndim: layout.ndim() as u32,
            dtype: self.numbered(layout.dtype.number())?,
        })
    }

    fn scalar(&self, scalar: &Scalar) -> Result<abi::Operand> {
        let dtype = self.numbered(scalar.dtype().number())?;
        Ok(abi::Operand { scalar: scalar.bytes().as_ptr().cast(), dtype, ..Default::default() })
    }

    /// # Safety
    /// As for [`Compiler::launch`].
    unsafe fn launch_stage(&self, index: usize, stage: &Stage<'_>, report: &mut Report) -> Result<()> {
        let compiled: &Compiled = stage.program.downcast_ref().expect("the program came from this compiler");
        let arrays = stage.args.iter().map(|&StageArg { place, layout }| match place {
            Place::Buffer(buffer) => self.array(buffer, layout),
            Place::Local(_) => unreachable!("this compiler does not offer stages"),
        });
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        let scalars = stage.scalars.iter().map(|scalar| self.scalar(scalar)).collect::<Result<Vec<_>>>()?;
        let Kernel { nodes, sinks, .. } = stage.kernel;
        let mut raised = vec![0; nodes.len() + sinks.len()];
        let launch = abi::Launch {
            struct_size: size_of::<abi::Launch>(),
            kernel: &*compiled.kernel,
            program: compiled.program.as_ref().map_or(null_mut(), |program| program.handle),
            shape: stage.shape.as_ptr(),
            ndim: stage.shape.len(),
            axes: axes_bits(stage.folded),
            arrays: arrays.as_ptr(),
            scalars: scalars.as_ptr(),
            scalar_count: scalars.len(),
            raised: raised.as_mut_ptr(),
        };
        // SAFETY: all that the launch points to outlives the call, and the caller vouches for the arrays.
        let reply = unsafe { call!(self.launch(&launch)) }?;
        report.compilations += u64::from(reply.compilations);
        report.machine_code |= reply.machine_code != 0;
        let by_node = nodes.iter().enumerate().map(|(at, node)| (Site::Node(at), node.watch));
        let sites = by_node.chain(sinks.iter().enumerate().map(|(at, sink)| (Site::Sink(at), sink.watch)));
        let noted = sites.zip(raised).filter(|&(_, bits)| bits != 0);
        report.raised.extend(noted.map(|((site, watch), bits)| (index, site, flags_of(bits.into()) & watch)));
        Ok(())
    }
}

impl Backend for Plugin {
    fn name(&self) -> &str {
        &self.connection.name
    }

    fn supports(&self, action: &Action, dtypes: &[DType]) -> bool {
        let has_kernel = action.has_kernel();
        let dtypes: Option<Vec<u32>> = dtypes.iter().map(|dtype| dtype.number()).collect();
        let asked = abi::Action::encode(action).zip(dtypes);
        let Some((action, dtypes)) = asked.filter(|_| has_kernel || self.connection.device.execute.is_some()) else {
            return false;
        };
        let mut supported = 0;
        // SAFETY: the pointer and the count are those of one vector.
        let outcome = unsafe { call!(self.supports(&action, dtypes.as_ptr(), dtypes.len(), &mut supported)) };
        // After a failure the instruction goes to the device, which answers it with that error.
        outcome.map_err(|error| self.connection.break_down(error)).is_err() || supported != 0
    }

    fn memory(&self) -> Option<&dyn DeviceMemory> {
        self.connection.device.alloc.and(Some(self))
    }

    fn compiler(&self) -> Option<&dyn Compiler> {
        self.connection.device.launch.and(Some(self))
    }

    unsafe fn execute(&self, instruction: &Instruction<Arg<'_>>) -> Result<Option<Flags>> {
        self.connection.check_sound()?;
        let action = self.numbered(abi::Action::encode(&instruction.action))?;
        let spread = instruction.map(|arg| match instruction.action {
            Action::Map(..) => (arg.buffer, arg.layout.broadcast(&instruction.out.layout.shape)),
            _ => (arg.buffer, arg.layout.clone()),
        });
        let inputs = spread.inputs.iter().map(|input| match input {
            Operand::Array((buffer, layout)) => self.array(buffer, layout),
            Operand::Scalar(scalar) => self.scalar(scalar),
        });
        let inputs = inputs.collect::<Result<Vec<_>>>()?;
        let out = self.array(instruction.out.buffer, instruction.out.layout)?;
        let encoded = abi::Instruction {
            struct_size: size_of::<abi::Instruction>(),
            action: &action,
            out: &out,
            inputs: inputs.as_ptr(),
            input_count: inputs.len(),
        };
        // SAFETY: all that the instruction points to outlives the call, and the caller vouches for the arrays.
        Ok(Some(flags_of(unsafe { call!(self.execute(&encoded)) }?.raised)))
    }
}

impl Compiler for Plugin {
    fn compile(&self, kernel: &Kernel) -> Result<Box<Program>> {
        self.connection.check_sound()?;
        let types: Vec<_> = self.numbered(kernel.args.iter().map(|dtype| dtype.number()).collect())?;
        let nodes: Vec<_> = self.numbered(kernel.nodes.iter().map(abi::Node::encode).collect())?;
        let sinks: Vec<_> = self.numbered(kernel.sinks.iter().map(abi::Sink::encode).collect())?;
        let kernel = Box::new(abi::Kernel {
            struct_size: size_of::<abi::Kernel>(),
            array_types: types.as_ptr(),
            array_count: types.len(),
            nodes: nodes.as_ptr(),
            node_count: nodes.len(),
            sinks: sinks.as_ptr(),
            sink_count: sinks.len(),
        });
        let mut compiled = Box::new(Compiled { program: None, kernel, _lists: (types, nodes, sinks) });
        if self.connection.device.compile.is_some() {
            let (mut handle, dispose) = (null_mut(), ("release", self.connection.device.release));
            // SAFETY: the kernel and its lists stay where they are until the program has been released.
            unsafe { call!(self.compile(&compiled.kernel, &mut handle)) }?;
            compiled.program = Some(Lent { handle, connection: self.connection.clone(), dispose });
        }
        Ok(compiled)
    }

    unsafe fn launch(&self, stages: &[Stage<'_>]) -> Result<Report> {
        self.connection.check_sound()?;
        let mut report = Report::default();
        for (index, stage) in stages.iter().enumerate() {
            // SAFETY: the caller's promises are passed on.
            unsafe { self.launch_stage(index, stage, &mut report) }?;
        }
        Ok(report)
    }
}

impl DeviceMemory for Plugin {
    fn alloc(&self, bytes: usize, dtype: DType, shape: &[usize]) -> Result<Buffer> {
        let (mut handle, dtype) = (null_mut(), self.numbered(dtype.number())?);
        // SAFETY: the pointer and the count are those of one slice.
        let reply = unsafe { call!(self.alloc(bytes, dtype, shape.as_ptr(), shape.len(), &mut handle)) }?;
        if handle.is_null() {
            return Err(Error::Device(format!("plugin '{}' gave NULL from alloc", self.name())));
        }
        let lent = Lent { handle, connection: self.connection.clone(), dispose: ("free", self.connection.device.free) };
        Ok(Buffer::device(lent, bytes).with_raw(reply.native))
    }

    fn write(&self, buffer: &Buffer, offset: usize, bytes: &[u8]) -> Result<()> {
        let memory = self.handle(buffer, offset.saturating_add(bytes.len()))?;
        // SAFETY: the range has just been checked.
        unsafe { call!(self.write(memory, offset, bytes.as_ptr(), bytes.len())) }.map(drop)
    }

    fn read(&self, buffer: &Buffer, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let memory = self.handle(buffer, offset.saturating_add(bytes.len()))?;
        // SAFETY: the range has just been checked.
        unsafe { call!(self.read(memory, offset, bytes.as_mut_ptr(), bytes.len())) }.map(drop)
    }

    fn sync(&self) -> Result<()> {
        // SAFETY: it takes only the state.
        unsafe { call!(self.sync()) }.and(self.connection.check_sound())
    }
}
