//! The part of the standard library that the pool uses, on loom's types.

use std::cell::{Cell, RefCell};

pub use std::mem;

// Loom runs all of its threads on one of the system's, so they share these.
thread_local! {
    static HELPERS: RefCell<Vec<(loom::thread::JoinHandle<()>, thread::Thread)>> = const { RefCell::new(Vec::new()) };
    static CALLER: Cell<Option<loom::thread::ThreadId>> = const { Cell::new(None) };
    static IS_OVER: Cell<bool> = const { Cell::new(false) };
}

/// Makes a pool, of which this thread is the caller.
pub fn start<T>(make: impl FnOnce() -> T) -> T {
    CALLER.set(Some(loom::thread::current().id()));
    IS_OVER.set(false);
    make()
}

/// Ends the helpers, which by themselves never end. Each unwinds when it would next sleep.
pub fn stop() {
    IS_OVER.set(true);
    for (handle, thread) in HELPERS.take() {
        thread.unpark();
        handle.join().unwrap();
    }
}

pub mod cell {
    #[derive(Default)]
    pub struct UnsafeCell<T>(loom::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        /// The caller's accesses count as writes, and the helpers' as reads.
        pub fn get(&self) -> *mut T {
            let is_caller = super::CALLER.get() == Some(loom::thread::current().id());
            if is_caller { self.0.with_mut(|value| value) } else { self.0.with(|value| value.cast_mut()) }
        }
    }
}

pub mod hint {
    pub fn spin_loop() {}
}

pub mod sync {
    pub use std::sync::{LockResult, OnceLock, PoisonError};

    pub use loom::sync::{Mutex, MutexGuard};

    #[derive(Default)]
    pub struct Condvar(loom::sync::Condvar);

    impl Condvar {
        pub fn wait_while<'a, T>(
            &self,
            mut guard: MutexGuard<'a, T>,
            holds: impl Fn(&mut T) -> bool,
        ) -> LockResult<MutexGuard<'a, T>> {
            while holds(&mut guard) {
                guard = self.0.wait(guard)?;
            }
            Ok(guard)
        }

        pub fn notify_one(&self) {
            self.0.notify_one();
        }
    }

    pub mod atomic {
        pub use std::sync::atomic::Ordering;

        /// Loom takes a `SeqCst` access for `AcqRel`, but does model the fence. One between a thread's `SeqCst` write and
        /// its `SeqCst` load orders the two as the real accesses are.
        fn fence_if(order: Ordering) {
            if order == Ordering::SeqCst {
                loom::sync::atomic::fence(order);
            }
        }

        macro_rules! atomic {
            ($name:ident, $value:ty) => {
                #[derive(Default)]
                pub struct $name(loom::sync::atomic::$name);

                impl $name {
                    pub fn load(&self, order: Ordering) -> $value {
                        fence_if(order);
                        self.0.load(order)
                    }
                }

                impl std::ops::Deref for $name {
                    type Target = loom::sync::atomic::$name;

                    fn deref(&self) -> &Self::Target {
                        &self.0
                    }
                }
            };
        }

        atomic!(AtomicU32, u32);
        atomic!(AtomicU64, u64);
    }
}

pub mod thread {
    use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

    use loom::sync::{Condvar, Mutex};
    pub use loom::thread::yield_now;

    /// Loom's own `unpark` would order memory even for a thread that is not parked, and so hide a missing `Release`.
    #[derive(Clone, Default)]
    pub struct Thread(std::sync::Arc<(Mutex<bool>, Condvar)>);

    loom::thread_local!(static OWN: std::cell::OnceCell<Thread> = std::cell::OnceCell::new());

    impl Thread {
        pub fn unpark(&self) {
            *self.0.0.lock().unwrap() = true;
            self.0.1.notify_one();
        }
    }

    struct Over;

    pub fn park() {
        if super::IS_OVER.get() {
            resume_unwind(Box::new(Over));
        }
        let own = OWN.with(|own| own.get().unwrap().0.clone());
        let mut is_woken = own.0.lock().unwrap();
        while !std::mem::take(&mut *is_woken) {
            is_woken = own.1.wait(is_woken).unwrap();
        }
    }

    pub struct Builder;
    pub struct JoinHandle(Thread);

    impl Builder {
        pub fn new() -> Builder {
            Builder
        }

        pub fn name(self, _: String) -> Builder {
            self
        }

        pub fn spawn(self, work: impl FnOnce() + 'static) -> std::io::Result<JoinHandle> {
            let thread = Thread::default();
            let own = thread.clone();
            let handle = loom::thread::spawn(|| {
                OWN.with(|cell| _ = cell.set(own));
                if let Err(payload) = catch_unwind(AssertUnwindSafe(work))
                    && !payload.is::<Over>()
                {
                    resume_unwind(payload);
                }
            });
            super::HELPERS.with_borrow_mut(|helpers| helpers.push((handle, thread.clone())));
            Ok(JoinHandle(thread))
        }
    }

    impl JoinHandle {
        pub fn thread(&self) -> &Thread {
            &self.0
        }
    }
}

/// Patience runs out after one look, so that every order includes threads that sleep.
pub mod time {
    pub use std::time::Duration;

    pub struct Instant;

    impl Instant {
        pub fn now() -> Instant {
            Instant
        }

        pub fn elapsed(&self) -> Duration {
            Duration::MAX
        }
    }
}
