//! The conformance suite on each device, and with each way of sharing out work.
//!
//! Nearly all the time goes to building kernels. So each test takes its own sample of the cases, unless
//! `NDFUSE_TEST_ALL` is set.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use ndfuse_codegen::{Driver, Tuning};
use ndfuse_conformance::{Options, Report, case_names, run};
use ndfuse_core::Runtime;
use ndfuse_cuda::{Nvrtc, Target};
use ndfuse_opencl::OpenCl;

use crate::support::{Rerun, apart, assert_strided_products, role, runtime};
use crate::watched::Watched;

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

fn runs_all() -> bool {
    std::env::var_os("NDFUSE_TEST_ALL").is_some_and(|value| !value.is_empty())
}

/// One in `every` of each family's cases, from its `first`, and at least one.
fn sample(options: Options, first: usize, every: usize) -> Options {
    let mut families = BTreeMap::<_, Vec<_>>::new();
    for name in case_names(&options) {
        families.entry(name.split('/').next().unwrap().to_owned()).or_default().push(name);
    }
    let (first, every) = if runs_all() { (0, 1) } else { (first, every) };
    let chosen = families.values().flat_map(|names| names[first % names.len()..].iter().step_by(every));
    Options { only: chosen.cloned().collect(), ..options }
}

fn quick() -> Options {
    Options { quick: true, ..Options::default() }
}

fn gpu_shaped() -> Tuning {
    let mut tuning = Tuning::GPU;
    tuning.uses_library = false;
    tuning
}

/// It takes the longest, and its name makes it start first.
#[test]
fn all_on_opencl() {
    let report = passes(runtime(OpenCl::open(0, 0).unwrap(), None), sample(Options::default(), 0, 7));
    assert_eq!(report.device, "opencl0:0");
}

/// PoCL builds one kernel at a time in a process, and those with barriers twice as fast if it does not optimise.
fn apart_and_unoptimised(body: impl FnOnce()) {
    apart(|rerun| rerun.with("POCL_EXTRA_BUILD_FLAGS", "-cl-opt-disable"), body);
}

/// The kernels that a GPU would get, with its sizes of work-group, on OpenCL.
#[test]
fn shaped_for_gpus_on_opencl() {
    apart_and_unoptimised(|| {
        drop(passes(runtime(Watched::new(), Some(gpu_shaped())), sample(Options::default(), 2, 15)))
    });
}

/// The kernels in which groups wait for each other. The interpreter runs one group at a time, and PoCL runs several.
#[test]
fn with_groups_that_cooperate() {
    let mut driver = Watched::new();
    driver.device.groups_cooperate = true;
    let cases = if runs_all() { &["order/", "reduce/", "mask/"][..] } else { &["order/uint16"] };
    apart_and_unoptimised(|| drop(passes(runtime(driver, Some(gpu_shaped())), only(cases))));
}

/// The PTX of one release of NVRTC, in the interpreter. Blocks and threads run in a shuffled order.
fn on_interpreted_cuda(version: &str, first: usize) {
    let flags = [version, "-DDEVICES=1", "-DMEBIBYTES=2048", "-DCHECKS_READS"];
    let cases = || sample(Options::default(), first, 15);
    let open = || runtime(ndfuse_cuda::Cuda::open(0).unwrap(), Some(gpu_shaped()));
    apart(|rerun| rerun.with_cuda("libcuda.so.1", &flags), || drop(passes(open(), cases())));
}

#[test]
fn as_ptx_from_nvrtc_12() {
    on_interpreted_cuda("-DVERSION=12040", 1);
}

#[test]
fn as_ptx_from_nvrtc_13() {
    on_interpreted_cuda("-DVERSION=13000", 5);
}

/// A known GPU gets machine code, whose assembler has limits that PTX has not.
#[test]
fn compiled_to_machine_code_for_cuda() {
    let sources = Arc::new(Mutex::new(BTreeSet::new()));
    let found = sources.clone();
    let on_source = Box::new(move |source: &str| _ = found.lock().unwrap().insert(source.to_owned()));
    run(
        runtime(Watched { on_source, runs: false, ..Watched::new() }, Some(gpu_shaped())),
        &sample(Options::default(), 0, 15),
    );
    let (nvrtc, _) = Nvrtc::find(i32::MAX, 80).expect("NDFUSE_NVIDIA_WHEELS names the folder that holds NVRTC's wheel");
    let sources = sources.lock().unwrap();
    assert!(sources.len() > 20);
    for (source, capability) in sources.iter().zip([80, 90].into_iter().cycle()) {
        assert!(nvrtc.compile(source, Target::Cubin(capability)).unwrap().starts_with(b"\x7fELF"));
    }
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

/// CLBlast takes many seconds to build for each dtype, so this runs at most one of each kind.
#[test]
fn products_in_clblast() {
    apart_and_unoptimised(|| {
        let driver = Watched::new();
        let products = driver.library_products.clone();
        let runtime = runtime(driver, Some(Tuning::GPU));
        let cases = &["matmul/float32", "matmul/complex128"][..1 + usize::from(runs_all())];
        passes(runtime, only(cases));
        assert_eq!(products.swap(0, Relaxed), 2 * cases.len(), "is CLBlast installed?");
        assert_strided_products(runtime);
        assert_eq!(products.load(Relaxed), 6);
    });
}

/// With 64-bit indices, parameters in memory, division through float64, and even small folds cut into parts.
#[test]
fn on_the_rare_paths() {
    let (mut driver, mut tuning) = (Watched::new(), gpu_shaped());
    (driver.device.most_parameter_bytes, driver.device.divides_exactly) = (0, false);
    (tuning.narrow_below, tuning.fold_elements) = (0, 64);
    driver.on_source = Box::new(|source| {
        let is_method = source.contains("starts[");
        assert!(is_method || (source.contains("typedef i64 idx") && source.contains("*spilled")));
    });
    apart_and_unoptimised(|| drop(passes(runtime(driver, Some(tuning)), sample(quick(), 0, 3))));
}

#[test]
fn under_oclgrind() {
    if role().is_some() {
        let mut tuning = gpu_shaped();
        tuning.fold_elements = 512;
        let driver = OpenCl::open(0, 0).unwrap();
        assert!(driver.device().product.ends_with("(Oclgrind)"), "{}", driver.device().product);
        return drop(passes(runtime(driver, Some(tuning)), sample(quick(), 1, 3)));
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
