// The module's table of functions. sdk/ichido/_native.pyi has their types.

#include "native.h"

bool import_name(PyObject **found, const char *module, const char *name) {
    *found = PyImport_ImportModuleAttrString(module, name);
    return *found != NULL;
}

static PyMethodDef functions[] = {
    {"process_batch", process_batch, METH_VARARGS, NULL},
    {"run_handler", run_handler, METH_VARARGS, NULL},
    {"parse_json", _PyCFunction_CAST(parse_json), METH_FASTCALL | METH_KEYWORDS,
     "parse_json(data)\n--\n\n"},
    {"to_json", _PyCFunction_CAST(to_json), METH_FASTCALL | METH_KEYWORDS,
     "to_json(value)\n--\n\n"},
    {"pack_request", _PyCFunction_CAST(pack_request), METH_FASTCALL | METH_KEYWORDS, NULL},
    {"read_reply", _PyCFunction_CAST(read_reply), METH_FASTCALL | METH_KEYWORDS, NULL},
    {"pack_record", _PyCFunction_CAST(pack_record), METH_FASTCALL | METH_KEYWORDS, NULL},
    {"read_record", _PyCFunction_CAST(read_record), METH_FASTCALL | METH_KEYWORDS, NULL},
    {0},
};

static PyModuleDef definition = {
    .m_base = PyModuleDef_HEAD_INIT,
    .m_name = "ichido._native",
    .m_size = -1,
    .m_methods = functions,
};

PyMODINIT_FUNC PyInit__native(void) {
    bool is_ready = set_up_slots() && set_up_with_value() && set_up_batch() && set_up_helpers() &&
                    set_up_json_read() && set_up_json_write();
    return is_ready ? PyModule_Create(&definition) : NULL;
}
