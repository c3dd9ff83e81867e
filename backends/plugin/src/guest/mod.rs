//! The plugin's side: a [`Backend`] behind the functions of the C interface.
//!
//! Every `unsafe` block here rests on ndfuse passing what the header says: `state` is that of [`open`], handles came
//! from this device and have not been given back, and every pointer is valid for its count during the call.

mod arrays;

use std::ffi::{CStr, CString};
use std::panic::{AssertUnwindSafe, catch_unwind};

use ndfuse_core::backend::{Arg, Backend, Buffer, Compiler, DeviceMemory, Place, Program, Stage, StageArg};
use ndfuse_core::bytecode::{Instruction, Operand};
use ndfuse_core::kernel::{Addresses, Kernel, Site};
use ndfuse_core::{DType, Error, Result, panic_text};

use crate::abi::{self, Handle, Reply, Status, slice};
use crate::numbers::{Numbered, axes_of};
use arrays::{Arrays, scalar};

/// What `state` points to.
struct Exported {
    backend: Box<dyn Backend>,
    description: CString,
}

/// What the handle of a program points to.
struct Compiled {
    kernel: Kernel,
    program: Box<Program>,
}

/// The body of the `open` that [`export!`](crate::export) writes.
pub fn open<B: Backend + 'static>(
    options: &CStr,
    device: &mut *const abi::Device,
    reply: &mut Reply,
    make: impl FnOnce(&str) -> Result<B>,
) -> Status {
    answer(reply, |_| {
        *device = Box::leak(Box::new(table(Box::new(make(&options.to_string_lossy())?))));
        Ok(())
    })
}

fn table(backend: Box<dyn Backend>) -> abi::Device {
    let mut device = abi::Device { supports: Some(supports), execute: Some(execute), ..Default::default() };
    if backend.compiler().is_some() {
        device.compile = Some(compile);
        device.launch = Some(launch);
        device.release = Some(dispose::<Compiled>);
    }
    if backend.memory().is_some() {
        device.alloc = Some(alloc);
        device.free = Some(dispose::<Buffer>);
        device.write = Some(write);
        device.read = Some(read);
        device.sync = Some(sync);
    }
    let description = CString::new(backend.name()).unwrap_or_default();
    let exported: &Exported = Box::leak(Box::new(Exported { backend, description }));
    let (state, description) = (std::ptr::from_ref(exported).cast_mut().cast(), exported.description.as_ptr());
    abi::Device { struct_size: size_of::<abi::Device>(), state, description, ..device }
}

/// Does the work of a call, and puts its error or its panic in the reply.
fn answer(reply: &mut Reply, work: impl FnOnce(&mut Reply) -> Result<()>) -> Status {
    let outcome = catch_unwind(AssertUnwindSafe(|| work(reply)));
    match outcome.unwrap_or_else(|panic| Err(Error::Device(format!("it panicked: {}", panic_text(&*panic))))) {
        Ok(()) => abi::OK,
        Err(error) => reply.fail(&error),
    }
}

fn known<T>(decoded: Option<T>) -> Result<T> {
    decoded.ok_or_else(|| Error::Device("it was given a number that its revision of the interface lacks".into()))
}

unsafe fn backend<'a>(state: Handle) -> &'a dyn Backend {
    // SAFETY: see the module.
    unsafe { &*(*state.cast::<Exported>()).backend }
}

unsafe fn compiler<'a>(state: Handle) -> &'a dyn Compiler {
    // SAFETY: see the module.
    unsafe { backend(state) }.compiler().expect("the backend had a compiler when it was opened")
}

unsafe fn memory<'a>(state: Handle) -> &'a dyn DeviceMemory {
    // SAFETY: see the module.
    unsafe { backend(state) }.memory().expect("the backend had memory when it was opened")
}

unsafe extern "C" fn supports(
    state: Handle,
    action: &abi::Action,
    dtypes: *const u32,
    count: usize,
    supported: &mut u32,
    reply: &mut Reply,
) -> Status {
    // SAFETY: see the module.
    let (backend, dtypes) = unsafe { (backend(state), slice(dtypes, count)) };
    answer(reply, |_| {
        let dtypes: Option<Vec<DType>> = dtypes.iter().map(|&number| DType::numbered(number)).collect();
        let asked = action.decode().zip(dtypes);
        *supported = asked.is_some_and(|(action, dtypes)| backend.supports(&action, &dtypes)).into();
        Ok(())
    })
}

unsafe extern "C" fn execute(state: Handle, instruction: &abi::Instruction, reply: &mut Reply) -> Status {
    // SAFETY: see the module. The header promises of an instruction what `Backend::execute` needs.
    answer(reply, |reply| unsafe {
        let (backend, action) = (backend(state), known((*instruction.action).decode())?);
        let inputs = slice(instruction.inputs, instruction.input_count);
        let listed = inputs.iter().filter(|input| input.scalar.is_null());
        let arrays = Arrays::new(backend, [&*instruction.out].into_iter().chain(listed))?;
        let mut args = arrays.args();
        let mut next = || args.next().expect("each array was listed");
        let mut decoded = Instruction::new(action, next(), []);
        for input in inputs {
            let operand = if input.scalar.is_null() { Operand::Array(next()) } else { Operand::Scalar(scalar(input)?) };
            decoded.inputs.push(operand);
        }
        let declined = || Error::Device(format!("it supports {} and then declined it", action.name()));
        reply.raised = backend.execute(&decoded)?.ok_or_else(declined)?.bits().into();
        Ok(())
    })
}

unsafe extern "C" fn compile(state: Handle, kernel: &abi::Kernel, handle: &mut Handle, reply: &mut Reply) -> Status {
    // SAFETY: see the module.
    answer(reply, |_| unsafe {
        let kernel = Kernel {
            args: known(slice(kernel.array_types, kernel.array_count).iter().copied().map(DType::numbered).collect())?,
            nodes: known(slice(kernel.nodes, kernel.node_count).iter().map(abi::Node::decode).collect())?,
            sinks: known(slice(kernel.sinks, kernel.sink_count).iter().map(abi::Sink::decode).collect())?,
        };
        let program = compiler(state).compile(&kernel)?;
        *handle = Box::into_raw(Box::new(Compiled { kernel, program })).cast();
        Ok(())
    })
}

unsafe extern "C" fn launch(state: Handle, launch: &abi::Launch, reply: &mut Reply) -> Status {
    // SAFETY: see the module. The header promises of a launch what `Compiler::launch` needs.
    answer(reply, |reply| unsafe {
        let Compiled { kernel, program } = &*launch.program.cast();
        let arrays = Arrays::new(backend(state), slice(launch.arrays, kernel.args.len()).iter())?;
        let args = arrays.args().map(|Arg { buffer, layout }| StageArg { place: Place::Buffer(buffer), layout });
        let scalars = slice(launch.scalars, launch.scalar_count).iter().map(|operand| scalar(operand));
        let report = compiler(state).launch(&[Stage {
            kernel,
            program: &**program,
            shape: slice(launch.shape, launch.ndim),
            folded: axes_of(launch.axes),
            args: args.collect(),
            scalars: &scalars.collect::<Result<Vec<_>>>()?,
            shift: None,
            addresses: Addresses::NONE,
        }])?;
        let raised = std::slice::from_raw_parts_mut(launch.raised, kernel.nodes.len() + kernel.sinks.len());
        let (by_node, by_sink) = raised.split_at_mut(kernel.nodes.len());
        for (_, site, flags) in report.raised {
            match site {
                Site::Node(node) => by_node[node] |= flags.bits(),
                Site::Sink(sink) => by_sink[sink] |= flags.bits(),
            }
        }
        reply.compilations = report.compilations.try_into().unwrap_or(u32::MAX);
        reply.machine_code = report.machine_code.into();
        Ok(())
    })
}

unsafe extern "C" fn dispose<T>(_: Handle, handle: Handle, reply: &mut Reply) -> Status {
    answer(reply, |_| {
        // SAFETY: see the module; `table` pairs each `T` with the function that boxes one.
        drop(unsafe { Box::from_raw(handle.cast::<T>()) });
        Ok(())
    })
}

unsafe extern "C" fn alloc(
    state: Handle,
    bytes: usize,
    dtype: u32,
    shape: *const usize,
    ndim: usize,
    handle: &mut Handle,
    reply: &mut Reply,
) -> Status {
    answer(reply, |reply| {
        // SAFETY: see the module.
        let buffer = unsafe { memory(state).alloc(bytes, known(DType::numbered(dtype))?, slice(shape, ndim)) }?;
        reply.native = buffer.raw().unwrap_or(0);
        *handle = Box::into_raw(Box::new(buffer)).cast();
        Ok(())
    })
}

unsafe extern "C" fn write(
    state: Handle,
    buffer: Handle,
    offset: usize,
    from: *const u8,
    bytes: usize,
    reply: &mut Reply,
) -> Status {
    // SAFETY: see the module.
    answer(reply, |_| unsafe { memory(state).write(&*buffer.cast(), offset, slice(from, bytes)) })
}

unsafe extern "C" fn read(
    state: Handle,
    buffer: Handle,
    offset: usize,
    to: *mut u8,
    bytes: usize,
    reply: &mut Reply,
) -> Status {
    // SAFETY: see the module.
    answer(reply, |_| unsafe { memory(state).read(&*buffer.cast(), offset, std::slice::from_raw_parts_mut(to, bytes)) })
}

unsafe extern "C" fn sync(state: Handle, reply: &mut Reply) -> Status {
    // SAFETY: see the module.
    answer(reply, |_| unsafe { memory(state) }.sync())
}
