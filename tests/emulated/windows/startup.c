/* What Rust's code for Windows expects of Microsoft's static startup library, and MinGW's lacks. */

int _fltused;

/* Exceptions name this table, and nothing calls through it. */
void *type_info_table[2] __asm__("\"??_7type_info@@6B@\"");
