//! Small launches are held back until their batch ends, and a batch that repeats is launched as one graph.
//!
//! A batch repeats if it has the same kernels in the same order. Its grids and parameters may differ, and are set anew in
//! the graph's nodes. The nodes form a chain, so they run in order, as they would in a stream.

use std::ffi::{c_uint, c_void};
use std::ptr::null_mut;

use crate::sys::{self, CUDA_KERNEL_NODE_PARAMS, CUdeviceptr, CUfunction, CUgraph, CUgraphExec, CUgraphNode, CUresult};

/// A graph of fewer launches would save little.
const FEWEST_LAUNCHES: usize = 3;
/// The device may be idle while launches are held back.
const MOST_LAUNCHES: usize = 128;
/// Building a graph costs several times what launching its kernels does, so a batch must have come this often.
const REPEATS: usize = 3;
const MOST_REMEMBERED: usize = 32;

type Status<T = ()> = Result<T, CUresult>;

fn succeeded(status: CUresult) -> Status {
    if status == CUresult::CUDA_SUCCESS { Ok(()) } else { Err(status) }
}

/// The arguments of [`ndfuse_codegen::Driver::launch`], with its promises. Its function and arrays are freed only after
/// [`Batches::submit`].
#[derive(Clone, PartialEq)]
pub(crate) struct Launch {
    pub function: CUfunction,
    pub groups: c_uint,
    pub threads: c_uint,
    pub arrays: Vec<CUdeviceptr>,
    pub words: Vec<u8>,
}

impl Launch {
    /// Calls the driver with the launch's description, which it copies before it returns.
    fn described(&self, call: impl FnOnce(&CUDA_KERNEL_NODE_PARAMS) -> CUresult) -> Status {
        let arrays = self.arrays.iter().map(|address| std::ptr::from_ref(address).cast::<c_void>());
        let words = (!self.words.is_empty()).then_some(self.words.as_ptr().cast());
        let mut parameters: Vec<*mut c_void> = arrays.chain(words).map(<*const c_void>::cast_mut).collect();
        succeeded(call(&CUDA_KERNEL_NODE_PARAMS {
            func: self.function,
            gridDimX: self.groups,
            gridDimY: 1,
            gridDimZ: 1,
            blockDimX: self.threads,
            blockDimY: 1,
            blockDimZ: 1,
            sharedMemBytes: 0,
            kernelParams: parameters.as_mut_ptr(),
            extra: null_mut(),
            kern: null_mut(),
            ctx: null_mut(),
        }))
    }

    fn start(&self) -> Status {
        let Launch { function, groups, threads, .. } = *self;
        // SAFETY: whoever made the launch vouches for it.
        self.described(|node| unsafe {
            sys::cuLaunchKernel(function, groups, 1, 1, threads, 1, 1, 0, null_mut(), node.kernelParams, null_mut())
        })
    }
}

/// It is made, used and dropped with the context current.
struct Graph {
    /// The nodes belong to this, so it stays as long as they are updated.
    source: CUgraph,
    runnable: CUgraphExec,
    /// Each with the launch that it now stands for.
    nodes: Vec<(CUgraphNode, Launch)>,
}

impl Graph {
    fn new(launches: &[Launch]) -> Status<Graph> {
        let mut graph = Graph { source: null_mut(), runnable: null_mut(), nodes: Vec::new() };
        // SAFETY: it writes one handle, and its flags must be 0.
        succeeded(unsafe { sys::cuGraphCreate(&mut graph.source, 0) })?;
        for launch in launches {
            let (mut node, before) = (null_mut(), graph.nodes.last().map(|last| &last.0));
            let (count, before) = (usize::from(before.is_some()), before.map_or(std::ptr::null(), std::ptr::from_ref));
            // SAFETY: it writes one handle, and reads `count` nodes of this graph.
            launch.described(|given| unsafe {
                sys::cuGraphAddKernelNode_v2(&mut node, graph.source, before, count, given)
            })?;
            graph.nodes.push((node, launch.clone()));
        }
        let mut runnable = null_mut();
        // SAFETY: the graph exists, and it writes one handle.
        succeeded(unsafe { sys::cuGraphInstantiateWithFlags(&mut runnable, graph.source, 0) })?;
        graph.runnable = runnable;
        Ok(graph)
    }

    /// Starts launches of the graph's kernels. Setting a node does not affect the runs that are already queued.
    fn start(&mut self, launches: &[Launch]) -> Status {
        for ((node, known), launch) in self.nodes.iter_mut().zip(launches).filter(|(known, launch)| known.1 != **launch)
        {
            // SAFETY: the node is one of the source's, and keeps its function.
            launch.described(|given| unsafe { sys::cuGraphExecKernelNodeSetParams_v2(self.runnable, *node, given) })?;
            known.clone_from(launch);
        }
        // SAFETY: the nodes are these launches, for which their makers vouch.
        succeeded(unsafe { sys::cuGraphLaunch(self.runnable, null_mut()) })
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the handles are ours and are not used again. The driver lets a run that is queued finish first.
        unsafe {
            if !self.runnable.is_null() {
                sys::cuGraphExecDestroy(self.runnable);
            }
            if !self.source.is_null() {
                sys::cuGraphDestroy(self.source);
            }
        }
    }
}

struct Known {
    functions: Vec<CUfunction>,
    times: usize,
    graph: Option<Graph>,
}

#[derive(Default)]
pub(crate) struct Batches {
    held: Vec<Launch>,
    /// The latest first.
    known: Vec<Known>,
    /// Its caller has been told that a launch was queued, so after one fails no array can be trusted.
    failure: Option<CUresult>,
}

// SAFETY: the handles belong to the context, not to a thread.
unsafe impl Send for Batches {}

impl Batches {
    /// Holds a launch back, and says whether the batch is now full.
    pub fn hold(&mut self, launch: Launch) -> bool {
        self.held.push(launch);
        self.held.len() >= MOST_LAUNCHES
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    /// Starts the launches that are held. The context is current.
    pub fn submit(&mut self) -> CUresult {
        let held = std::mem::take(&mut self.held);
        if self.failure.is_none() && (held.len() < FEWEST_LAUNCHES || !self.start_as_graph(&held)) {
            self.failure = held.iter().try_for_each(Launch::start).err();
        }
        if self.failure.is_some() {
            // No function is unloaded from now on, so this is the last chance to drop its graphs.
            self.known.clear();
        }
        self.failure.unwrap_or(CUresult::CUDA_SUCCESS)
    }

    /// A batch whose graph the driver refuses, at any stage, is not tried as one again.
    fn start_as_graph(&mut self, launches: &[Launch]) -> bool {
        let functions: Vec<CUfunction> = launches.iter().map(|launch| launch.function).collect();
        let found = self.known.iter().position(|known| known.functions == functions);
        let mut known = found.map_or(Known { functions, times: 0, graph: None }, |at| self.known.remove(at));
        known.times = known.times.saturating_add(1);
        if known.times == REPEATS {
            known.graph = Graph::new(launches).ok();
        }
        known.graph.take_if(|graph| graph.start(launches).is_err());
        let has_started = known.graph.is_some();
        self.known.insert(0, known);
        self.known.truncate(MOST_REMEMBERED);
        has_started
    }

    /// Drops the graphs of a function that is about to be unloaded. The context is current.
    pub fn forget(&mut self, function: CUfunction) {
        self.known.retain(|known| !known.functions.contains(&function));
    }
}
