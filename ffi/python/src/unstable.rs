//! Declares functions and types of CPython that are outside its stable ABI.
//!
//! On Windows a module for the stable ABI is linked to `python3.dll`, which has none of these. So there they are looked
//! up in the running interpreter's own library, such as `python312.dll`, when they are first used.

/// Takes the contents of an `extern` block of functions. `type NAME;` declares a function that gives a type's address.
macro_rules! unstable_api {
    ($(type $class:ident;)+) => {$(
        #[allow(non_snake_case)]
        #[inline(always)]
        fn $class() -> *mut pyo3::ffi::PyTypeObject {
            #[cfg(not(windows))]
            {
                unsafe extern "C" {
                    static mut $class: pyo3::ffi::PyTypeObject;
                }
                &raw mut $class
            }
            #[cfg(windows)]
            std::ptr::with_exposed_provenance_mut($crate::unstable::unstable_api!(address of $class))
        }
    )+};
    ($($visibility:vis fn $name:ident($($argument:ident: $kind:ty),* $(,)?) $(-> $result:ty)?;)+) => {
        #[cfg(not(windows))]
        unsafe extern "C" {
            $($visibility fn $name($($argument: $kind),*) $(-> $result)?;)+
        }
        $(
            #[cfg(windows)]
            #[allow(non_snake_case)]
            $visibility unsafe extern "C" fn $name($($argument: $kind),*) $(-> $result)? {
                let address = $crate::unstable::unstable_api!(address of $name);
                // SAFETY: the interpreter's function has the declared signature, and the caller meets its terms.
                unsafe { std::mem::transmute::<usize, unsafe extern "C" fn($($kind),*) $(-> $result)?>(address)($($argument),*) }
            }
        )+
    };
    (address of $name:ident) => {{
        static ADDRESS: std::sync::OnceLock<usize> = std::sync::OnceLock::new();
        *ADDRESS.get_or_init(|| $crate::unstable::look_up(stringify!($name)))
    }};
}
pub(crate) use unstable_api;

#[cfg(windows)]
pub fn look_up(name: &str) -> usize {
    // SAFETY: the version is a constant.
    let minor = unsafe { pyo3::ffi::Py_Version } >> 16 & 0xff;
    let interpreter = ndfuse_os::library::Library::loaded(&format!("python3{minor}.dll"));
    // SAFETY: only the address is taken, and the interpreter stays loaded.
    let address = interpreter.and_then(|library| unsafe { library.symbol::<*mut u8>(name) });
    address.unwrap_or_else(|| panic!("Python 3.{minor} has no {name}")).expose_provenance()
}
