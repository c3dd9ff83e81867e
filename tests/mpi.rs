//! A Rust program on `mpi:cpu`. The test starts itself again under `mpirun`.

use std::process::Command;

use ndfuse::{Array, Device, s};

const NAME: &str = "a_rust_program_runs_on_three_ranks";

fn trapezoids() -> ndfuse::Result<f64> {
    let x = Array::<f64>::linspace(Device::from_env()?, 0.0, 1.0, 200_001)?;
    let y = (&x * &x).into_array()?;
    ((y.slice(s![1..]) + y.slice(s![..-1])) * 0.5).mean(..).item()
}

#[test]
fn a_rust_program_runs_on_three_ranks() {
    if ndfuse::runtime::mpi::is_launched() {
        let area = trapezoids().unwrap();
        let ranks = ndfuse::runtime::from_environment().unwrap().backend_as::<ndfuse::runtime::mpi::Ranks>();
        let busy = ranks.unwrap().counts().unwrap().iter().filter(|counts| counts.peak_bytes > 500_000).count();
        println!("area {area:.9} from {busy} ranks");
        return;
    }
    let job = Command::new("mpirun")
        .args(["-n", "3"])
        .arg(std::env::current_exe().unwrap())
        .args([NAME, "--nocapture"])
        .env("NDFUSE_DEVICE", "mpi:cpu")
        .envs(
            ["ALLOW_RUN_AS_ROOT", "ALLOW_RUN_AS_ROOT_CONFIRM", "MCA_rmaps_base_oversubscribe"]
                .map(|name| (format!("OMPI_{name}"), "1")),
        )
        .output()
        .expect("mpirun is installed");
    let printed = String::from_utf8_lossy(&job.stdout);
    assert!(job.status.success(), "{}", String::from_utf8_lossy(&job.stderr));
    assert_eq!(printed.matches("area 0.333333333 from 3 ranks").count(), 1, "{printed}");
}
