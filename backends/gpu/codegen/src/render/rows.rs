//! Several stages as one kernel. Each is a block with its own `w` and arrays, and a barrier follows it.

use super::library::type_name;
use super::{Writer, with_library};
use crate::driver::{Device, ENTRY_POINT};
use crate::launch::PACK_BYTES;
use crate::variant::{ROW_BYTES, RowStage, Word};

pub(crate) fn render_rows(stages: &[RowStage], device: &Device) -> String {
    let (mut writer, threads) = (Writer::new(&stages[0].variant), stages[0].variant.threads);
    let (mut parameters, mut fields) = (String::new(), String::new());
    emit!(writer, "typedef i{} idx;", 8 * writer.variant.index_bytes());
    for (at, RowStage { variant, in_group }) in stages.iter().enumerate() {
        emit!(writer, "{} Words{at};", variant.words_type());
        fields += &format!("Words{at} stage{at}; ");
        // One array may be an argument of several stages, so none is restricted.
        for (array, &dtype) in variant.kernel.args.iter().enumerate().filter(|(array, _)| !in_group.contains(array)) {
            parameters += &format!("GLOBAL {}* stage{at}_a{array}, ", type_name(dtype));
        }
    }
    emit!(writer, "typedef struct ALIGNED(8) {{ {fields}}} Words;");
    emit!(writer, "KERNEL({threads}) {}({parameters}const Words all) {{", ENTRY_POINT.to_string_lossy());
    writer.body_start = writer.text.len();
    for (at, RowStage { variant, in_group }) in stages.iter().enumerate() {
        (writer.variant, writer.windows, writer.in_group) = (variant, variant.kernel.windows(), in_group);
        if at > 0 && !writer.is_alone() {
            emit!(writer, "GLOBAL_BARRIER;");
        }
        emit!(writer, "{{");
        emit!(writer, "Words{at} w = all.stage{at};");
        writer.locate_thread();
        for (array, &dtype) in variant.kernel.args.iter().enumerate() {
            let name = type_name(dtype);
            if in_group.contains(&array) {
                writer.declare_local("c128", "rows", ROW_BYTES / PACK_BYTES);
                emit!(writer, "SHARED {name}* a{array} = (SHARED {name}*)rows;");
                let pitch = Word::Stride { track: array, axis: variant.outer_axes - 1 };
                emit!(writer, "w.{} -= k_begin * w.{pitch};", Word::Offset(array));
            } else {
                emit!(writer, "GLOBAL {name}* a{array} = stage{at}_a{array};");
            }
        }
        writer.body();
        writer.close(1);
    }
    with_library(&writer.finish(), threads, device)
}
