//! The header and this crate say the same, as C and C++ compilers read it.

use std::mem::offset_of;
use std::process::Command;

use ndfuse_core::bytecode::{Action, Distribution, Method};
use ndfuse_core::{DType, Error, Flags, Op};

use crate::abi;
use crate::numbers::{self, Kind, Numbered};

macro_rules! layouts {
    ($($name:literal $type:ident { $($field:ident)* })*) => {
        [$(
            (format!("sizeof({})", $name), size_of::<abi::$type>()),
            $((format!("offsetof({}, {})", $name, stringify!($field)), offset_of!(abi::$type, $field)),)*
        )*]
    };
}

fn listed<T: Numbered>(prefix: &str, name: impl Fn(T) -> &'static str) -> Vec<(String, usize)> {
    let constant = |&value: &T| (format!("{prefix}{}", name(value).to_uppercase()), value.number().unwrap() as usize);
    T::LIST.iter().map(constant).collect()
}

fn kind_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Map => "map",
        Kind::Reduce => "reduce",
        Kind::Scan => "scan",
        Kind::ArgMax => "argmax",
        Kind::ArgMin => "argmin",
        Kind::Random => "random",
        Kind::Fixed(Action::Range) => "range",
        Kind::Fixed(Action::Gather) => "gather",
        Kind::Fixed(Action::Scatter { add: false }) => "scatter",
        Kind::Fixed(Action::Scatter { add: true }) => "scatter_add",
        Kind::Fixed(Action::Method(Method::SearchSorted { right: false })) => "search_left",
        Kind::Fixed(Action::Method(Method::SearchSorted { right: true })) => "search_right",
        Kind::Fixed(Action::Method(Method::Fft { inverse: true })) => "inverse_fft",
        Kind::Fixed(action) => action.name(),
    }
}

#[test]
fn the_header_has_our_numbers_and_layouts() {
    let layouts = layouts! {
        "ndfp_action" Action { struct_size kind op operand_types result_type axes call }
        "ndfp_operand" Operand { scalar memory bytes offset shape strides ndim dtype }
        "ndfp_instruction" Instruction { struct_size action out inputs input_count }
        "ndfp_node" Node { kind dtype op inputs watch }
        "ndfp_sink" Sink { kind op node array watch }
        "ndfp_kernel" Kernel { struct_size array_types array_count nodes node_count sinks sink_count }
        "ndfp_launch" Launch { struct_size kernel program shape ndim axes arrays scalars scalar_count raised }
        "ndfp_reply" Reply { struct_size native raised compilations machine_code message }
        "ndfp_device" Device {
            struct_size state description supports execute launch compile release alloc free write read sync
        }
        "ndfp_request" Request { struct_size options revision }
        "ndfp_plugin" Plugin { struct_size version revision open }
    };
    let singles = [
        ("VERSION", abi::VERSION),
        ("REVISION", abi::REVISION),
        ("OK", abi::OK),
        ("FAILED", abi::FAILED),
        ("OUT_OF_MEMORY", abi::OUT_OF_MEMORY),
        ("NODE_LOAD", numbers::LOAD),
        ("NODE_SCALAR", numbers::SCALAR),
        ("NODE_INDEX", numbers::INDEX),
        ("NODE_CAST", numbers::CAST),
        ("NODE_APPLY", numbers::APPLY),
        ("DIVIDE_BY_ZERO", Flags::DIVIDE.bits().into()),
        ("OVERFLOW", Flags::OVERFLOW.bits().into()),
        ("UNDERFLOW", Flags::UNDERFLOW.bits().into()),
        ("INVALID", Flags::INVALID.bits().into()),
    ];
    let facts = [
        layouts.to_vec(),
        singles.map(|(name, number)| (format!("NDFP_{name}"), number as usize)).to_vec(),
        listed("NDFP_", DType::name),
        listed("NDFP_", kind_name),
        listed("NDFP_OP_", Op::name),
        listed("NDFP_RANDOM_", Distribution::name),
    ];
    let check = |(at, (fact, value))| format!("typedef char check{at}[{fact} == {value} ? 1 : -1];\n");
    let checks: String = facts.concat().into_iter().enumerate().map(check).collect();
    let source = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&source, format!("#include <ndfuse_plugin.h>\n{checks}")).unwrap();
    for (compiler, language) in [("cc", ["-xc", "-std=c99"]), ("c++", ["-xc++", "-std=c++11"])] {
        let mut command = Command::new(compiler);
        command.args(language).args(["-fsyntax-only", "-Wall", "-Wextra", "-pedantic", "-Werror", "-Iinclude"]);
        let output = command.arg(source.path()).output().expect("C and C++ compilers are installed");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn a_number_from_a_later_revision_means_nothing() {
    let add = abi::Action::encode(&Action::Map(Op::Add, Op::Add.signature(DType::F32).unwrap())).unwrap();
    assert!(add.decode().is_some());
    assert_eq!(abi::Action { kind: Kind::LIST.len() as u32 + 1, ..add }.decode(), None);
    assert_eq!(abi::Action { op: Op::LIST.len() as u32 + 1, ..add }.decode(), None);
    assert_eq!(abi::Action { result_type: 0, ..add }.decode(), None);
}

#[test]
fn a_long_message_is_cut_between_characters() {
    let mut reply = abi::Reply::new();
    let status = reply.fail(&Error::Memory("é".repeat(2000)));
    assert_eq!(reply.checked(status, str::to_owned).err(), Some(Error::Memory("é".repeat(511))));
}
