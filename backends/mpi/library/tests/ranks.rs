//! Real jobs: each test starts itself again under `mpirun`, or under what `NDFUSE_TEST_MPIRUN` names.

use std::process::Command;

use ndfuse_core::Result;
use ndfuse_mpi_library::{Comm, Envelope, Launcher, Mpi, Reduction};

fn on_ranks(ranks: usize, test: &str, body: fn(&Comm) -> Result<()>) {
    if let Some(launcher) = Launcher::detect() {
        let mpi = Mpi::start().unwrap();
        let comm = mpi.world().unwrap();
        assert_eq!((comm.rank(), comm.size(), Some(mpi.family())), (launcher.rank, ranks, launcher.family));
        assert_eq!((comm.node_rank(), comm.node_size()), (comm.rank(), ranks));
        body(&comm).unwrap();
        mpi.finalize().unwrap();
        assert_eq!(comm.barrier().unwrap_err().to_string(), "MPI has been finalised");
        return println!("rank finished");
    }
    let output = Command::new(std::env::var("NDFUSE_TEST_MPIRUN").unwrap_or("mpirun".into()))
        .envs(["OMPI_ALLOW_RUN_AS_ROOT", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM"].map(|name| (name, "1")))
        .envs([("OMPI_MCA_rmaps_base_oversubscribe", "1"), ("MPIEXEC_TIMEOUT", "120")])
        .env("PRTE_MCA_rmaps_default_mapping_policy", ":oversubscribe")
        .args(["-n", &ranks.to_string()])
        .arg(std::env::current_exe().unwrap())
        .args(["--exact", test, "--include-ignored", "--nocapture"])
        .output()
        .expect("mpirun is installed");
    let said = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && said.matches("rank finished").count() == ranks, "{said}");
}

#[test]
fn three_ranks_talk() {
    on_ranks(3, "three_ranks_talk", |comm| messages(comm).and_then(|()| collectives(&comm.dup()?)));
}

fn messages(comm: &Comm) -> Result<()> {
    let (rank, next, previous) = (comm.rank(), (comm.rank() + 1) % 3, (comm.rank() + 2) % 3);
    assert_eq!(comm.iprobe(None, 1)?, None);
    let mut receive = comm.irecv(Some(previous), 2, vec![0; 1 << 20])?;
    assert!(!receive.test()?);
    comm.barrier()?;
    let sends = [comm.isend(next, 1, vec![rank as u8; rank])?, comm.isend(next, 2, vec![rank as u8; 300_000])?];
    assert_eq!(comm.recv_vec(None, 1)?, (previous, vec![previous as u8; previous]));
    assert_eq!(receive.wait()?, vec![previous as u8; 300_000]);
    sends.into_iter().try_for_each(|send| send.wait().map(drop))?;

    let short = comm.exchange(3, &[(next, &[1])], &mut [(previous, &mut [0; 2])]).unwrap_err();
    assert_eq!(short.to_string(), format!("rank {previous} sent 1 bytes where 2 were expected"));
    let long = comm.exchange(3, &[(next, &[1; 3])], &mut [(previous, &mut [0; 2])]).unwrap_err();
    assert!(long.to_string().contains("truncated"), "{long}");
    assert_eq!(comm.send(3, 0, &[]).unwrap_err().to_string(), "there is no rank 3 in a job of 3");
    Ok(())
}

fn collectives(comm: &Comm) -> Result<()> {
    let rank = comm.rank();
    let mut bytes = vec![rank as u8; rank];
    comm.bcast_vec(2, &mut bytes)?;
    assert_eq!(bytes, [2, 2]);
    assert_eq!(comm.allgather(&[rank as u8, 7])?, [0, 7, 1, 7, 2, 7]);
    assert_eq!(comm.allgather(&[])?, []);
    let mut all = [9; 3];
    comm.allgatherv(&vec![rank as u8; rank], &[0, 1, 2], &mut all)?;
    assert_eq!(all, [1, 2, 2]);

    let mine = [rank as u8; 2];
    let mut parts = vec![vec![9; rank]; 3];
    comm.alltoallv(&[&[], &mine[..1], &mine], &mut parts.iter_mut().map(Vec::as_mut_slice).collect::<Vec<_>>())?;
    assert_eq!(parts, [0, 1, 2].map(|from| vec![from; rank]));

    macro_rules! reduce {
        ($($number:ty),*) => {$(
            for (reduction, expected) in [(Reduction::Sum, 9), (Reduction::Min, 2), (Reduction::Max, 4)] {
                let mut values = [(rank + 2) as $number; 40];
                comm.allreduce(&mut values, reduction)?;
                assert_eq!(values, [expected as $number; 40]);
            }
            let mut values = [[<$number>::MIN, 1 as $number, <$number>::MAX][rank]; 40];
            comm.allreduce(&mut values, Reduction::Max)?;
            assert_eq!(values, [<$number>::MAX; 40]);
        )*};
    }
    reduce!(i32, i64, u32, u64, f32, f64);
    Ok(())
}

#[test]
#[ignore = "needs 5 GiB of memory"]
fn a_message_passes_2_gib() {
    on_ranks(2, "a_message_passes_2_gib", |comm| {
        const LENGTH: usize = (1 << 31) + 5;
        let marks = [0, 1 << 30, 1 << 31, LENGTH - 1];
        let mut bytes = vec![0; LENGTH + comm.rank()];
        if comm.rank() == 0 {
            marks.iter().for_each(|&at| bytes[at] = 1);
            return comm.send(1, 0, &bytes);
        }
        assert_eq!(comm.recv(None, 0, &mut bytes)?, Envelope { source: 0, bytes: LENGTH });
        assert_eq!(marks.map(|at| bytes[at]), [1; 4]);
        Ok(())
    });
}
