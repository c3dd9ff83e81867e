//! The conformance suite on each device, and with each way of sharing out work.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndfuse_codegen::{Device, Driver, Gemm, Tuning};
use ndfuse_conformance::{Options, Report, case_names, run};
use ndfuse_core::{Result, Runtime};
use ndfuse_cuda::{Nvrtc, Target};
use ndfuse_opencl::OpenCl;

use crate::support::{Rerun, apart, assert_strided_products, role, runtime};

const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";

fn passes(runtime: &'static Runtime, options: Options) -> Report {
    let report = run(runtime, &options);
    assert!(report.passed(), "{report}");
    let mut on_host = report.cases.iter().filter(|case| case.fallbacks > 0);
    assert!(on_host.all(|case| case.name.contains("complex")), "{report}");
    report
}

fn only(names: &[&str]) -> Options {
    Options { only: names.iter().map(|&name| name.into()).collect(), ..Options::default() }
}

fn gpu_shaped() -> Tuning {
    let mut tuning = Tuning::GPU;
    tuning.uses_library = false;
    tuning
}

/// An OpenCL device that may claim less than it can do, and shows what goes through it.
struct Watched {
    inner: OpenCl,
    device: Device,
    on_source: Box<dyn Fn(&str) + Send + Sync>,
    library_products: Arc<AtomicUsize>,
}

impl Watched {
    fn new() -> Watched {
        let inner = OpenCl::open(0, 0).unwrap();
        Watched { device: inner.device().clone(), inner, on_source: Box::new(|_| {}), library_products: Arc::default() }
    }
}

type Memory = <OpenCl as Driver>::Memory;
type Function = <OpenCl as Driver>::Function;

impl Driver for Watched {
    type Memory = Memory;
    type Function = Function;

    fn device(&self) -> &Device {
        &self.device
    }

    fn alloc(&self, bytes: usize) -> Result<Memory> {
        self.inner.alloc(bytes)
    }

    unsafe fn write(&self, memory: &Memory, offset: usize, bytes: &[u8]) -> Result<()> {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.inner.write(memory, offset, bytes) }
    }

    unsafe fn read(&self, memory: &Memory, offset: usize, bytes: &mut [u8]) -> Result<()> {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.inner.read(memory, offset, bytes) }
    }

    fn sync(&self) -> Result<()> {
        self.inner.sync()
    }

    fn build(&self, source: &str) -> Result<Function> {
        (self.on_source)(source);
        self.inner.build(source)
    }

    fn binary(&self, function: &Function) -> Option<Vec<u8>> {
        self.inner.binary(function)
    }

    unsafe fn load(&self, binary: &[u8]) -> Result<Function> {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.inner.load(binary) }
    }

    unsafe fn launch(
        &self,
        function: &Function,
        groups: usize,
        threads: usize,
        arrays: &[&Memory],
        words: &[u8],
    ) -> Result<()> {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.inner.launch(function, groups, threads, arrays, words) }
    }

    unsafe fn gemm(&self, product: &Gemm<'_, Memory>) -> Result<bool> {
        // SAFETY: the caller's promises are passed on.
        unsafe { self.inner.gemm(product) }.inspect(|&done| _ = self.library_products.fetch_add(done.into(), Relaxed))
    }
}

#[test]
fn on_opencl() {
    let report = passes(runtime(OpenCl::open(0, 0).unwrap(), None), Options::default());
    assert_eq!(report.device, "opencl0:0");
}

/// PoCL builds one kernel at a time in a process, and those with barriers twice as fast if it does not optimise.
fn apart_and_unoptimised(body: impl FnOnce()) {
    apart(|rerun| rerun.with("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable"), body);
}

/// The kernels that CUDA would run for half of the cases: each is run on OpenCL, and compiled by NVRTC.
fn shaped_for_gpus_and_compiled_for_cuda(folds: bool) {
    let (nvrtc, _) = Nvrtc::find(i32::MAX, 80).expect("NDFUSE_NVIDIA_WHEELS names the folder that holds NVRTC's wheel");
    let (mut driver, compiled) = (Watched::new(), Arc::new(AtomicUsize::new(0)));
    let count = compiled.clone();
    driver.on_source = Box::new(move |source| {
        for capability in [80, 90] {
            assert!(nvrtc.compile(source, Target::Cubin(capability)).unwrap().starts_with(b"\x7fELF"));
        }
        count.fetch_add(1, Relaxed);
    });
    let mut only = case_names(&Options::default());
    only.retain(|name| (name.starts_with("reduce/") || name.starts_with("scan/")) == folds);
    passes(runtime(driver, Some(gpu_shaped())), Options { only, ..Options::default() });
    assert!(compiled.load(Relaxed) > 50);
}

#[test]
fn gpu_kernels_that_fold() {
    apart_and_unoptimised(|| shaped_for_gpus_and_compiled_for_cuda(true));
}

#[test]
fn gpu_kernels_that_do_not_fold() {
    apart_and_unoptimised(|| shaped_for_gpus_and_compiled_for_cuda(false));
}

#[test]
fn on_cuda_if_there_is_a_gpu() {
    match ndfuse_cuda::device_count() {
        Ok(1..) => drop(passes(runtime(ndfuse_cuda::Cuda::open(0).unwrap(), None), Options::default())),
        absent => {
            eprintln!("not run on CUDA: {absent:?}");
            assert!(ndfuse::Device::open("cuda0").is_err());
        }
    }
}

/// CLBlast takes many seconds to build for each dtype, so this runs one of each kind.
#[test]
fn products_in_clblast() {
    apart(
        |rerun| rerun,
        || {
            let driver = Watched::new();
            let products = driver.library_products.clone();
            let runtime = runtime(driver, Some(Tuning::GPU));
            passes(runtime, only(&["matmul/float32", "matmul/complex128"]));
            assert_eq!(products.load(Relaxed), 4, "is CLBlast installed?");
            assert_strided_products(runtime);
            assert_eq!(products.load(Relaxed), 4 + 6);
        },
    );
}

/// With 64-bit indices, parameters in memory, division through float64, and even small folds cut into parts.
#[test]
fn on_the_rare_paths() {
    let (mut driver, mut tuning) = (Watched::new(), gpu_shaped());
    (driver.device.most_parameter_bytes, driver.device.divides_exactly) = (0, false);
    (tuning.narrow_below, tuning.fold_elements) = (0, 64);
    driver.on_source = Box::new(|source| {
        let is_method = source.contains("void work(");
        assert!(is_method || (source.contains("typedef i64 idx") && source.contains("*spilled")));
    });
    apart_and_unoptimised(|| {
        drop(passes(runtime(driver, Some(tuning)), Options { quick: true, ..Options::default() }))
    });
}

#[test]
fn under_oclgrind() {
    if role().is_some() {
        let mut tuning = gpu_shaped();
        tuning.fold_elements = 512;
        let driver = OpenCl::open(0, 0).unwrap();
        assert!(driver.device().product.ends_with("(Oclgrind)"), "{}", driver.device().product);
        return drop(passes(runtime(driver, Some(tuning)), Options { quick: true, ..Options::default() }));
    }
    // The `oclgrind` command misses a library that is opened at run time, so the loader is pointed at it instead.
    let rerun = Rerun::new();
    let (vendors, log) = (rerun.path("vendors"), rerun.path("log"));
    std::fs::create_dir(&vendors).unwrap();
    std::fs::write(vendors.join("oclgrind.icd"), std::env::var("NDFUSE_TEST_OCLGRIND").unwrap_or(OCLGRIND.into()))
        .unwrap();
    let rerun = rerun.with("OCL_ICD_VENDORS", vendors).with("OCLGRIND_LOG", &log);
    let rerun = ["OCLGRIND_DATA_RACES", "OCLGRIND_UNIFORM_WRITES", "OCLGRIND_CHECK_API"]
        .into_iter()
        .fold(rerun, |rerun, check| rerun.with(check, "1"));
    // It lacks some of the instructions that its own optimiser makes.
    let rerun = rerun.with("OCLGRIND_BUILD_OPTIONS", "-cl-opt-disable");
    rerun.run("simulated");
    assert_eq!(std::fs::read_to_string(log).unwrap(), "");
}
