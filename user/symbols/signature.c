/*
 * Where a parameter is comes from DWARF if that speaks of the first instruction. In unoptimised
 * code it names only the slot that the prologue fills, so then the calling convention decides.
 */
#include "symbols/signature.h"

#include <dwarf.h>
#include <stdlib.h>

#include "core/array.h"
#include "core/intern.h"
#include "core/util.h"
#include "symbols/arch.h"
#include "symbols/debuginfo.h"
#include "symbols/object.h"

#define MAX_ENUMERATORS 4096
#define WORD_BYTES 8
#define FLOAT_REGISTERS 8

#ifdef __aarch64__
static const uint8_t argument_registers[] = {0, 1, 2, 3, 4, 5, 6, 7};
#define GENERAL_REGISTERS 31
#define RESULT_POINTER_IS_ARGUMENT false
#else
static const uint8_t argument_registers[] = {5, 4, 1, 2, 8, 9};
#define GENERAL_REGISTERS 16
#define RESULT_POINTER_IS_ARGUMENT true
#endif

void signature_place_as_c(struct signature *signature)
{
    size_t registers = 0, floats = 0;
    int64_t stack_bytes = ARCH_NATIVE->call_pushes_bytes;

    /* A large struct is returned through a hidden pointer, and a small one may be. */
    if (signature->result.kind == TYPE_OTHER && RESULT_POINTER_IS_ARGUMENT) {
        if (signature->result.size_bytes <= 2 * WORD_BYTES)
            return;
        registers++;
    }
    if (signature->result.kind != TYPE_FLOAT && signature->result.kind != TYPE_OTHER)
        signature->result.place = PARAMETER_IS_RESULT;
    /* A struct may take registers of either kind, or the stack. */
    for (size_t i = 0; i < signature->count && signature->parameters[i].kind != TYPE_OTHER; i++) {
        struct parameter *parameter = &signature->parameters[i];

        if (parameter->kind == TYPE_FLOAT && floats < FLOAT_REGISTERS) {
            floats++;
        } else if (parameter->kind != TYPE_FLOAT && registers < ARRAY_LEN(argument_registers)) {
            parameter->place = PARAMETER_IN_REGISTER;
            parameter->at = argument_registers[registers++];
        } else {
            parameter->place = PARAMETER_ON_STACK;
            parameter->at = stack_bytes;
            stack_bytes += WORD_BYTES;
        }
    }
}

static Dwarf_Word number_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;

    dwarf_formudata(dwarf_attr_integrate(entry, name, &attribute), &value);
    return value;
}

static bool flag_of(Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    bool value = false;

    dwarf_formflag(dwarf_attr_integrate(entry, name, &attribute), &value);
    return value;
}

static bool type_of(Dwarf_Die *entry, Dwarf_Die *type)
{
    Dwarf_Attribute attribute;

    return dwarf_formref_die(dwarf_attr_integrate(entry, DW_AT_type, &attribute), type) &&
           !dwarf_peel_type(type, type);
}

static const char *keep_name(struct intern *strings, Dwarf_Die *entry)
{
    const char *name = dwarf_diename(entry);

    return name ? intern_get(strings, intern_string(strings, name), NULL) : NULL;
}

static void read_enumerators(struct intern *strings, Dwarf_Die *type, struct parameter *parameter)
{
    struct enumerator *list = NULL;
    size_t count = 0, capacity = 0;
    Dwarf_Die child;

    for (int ended = dwarf_child(type, &child);
         !ended && count < MAX_ENUMERATORS && !ARRAY_RESERVE(list, capacity, count + 1);
         ended = dwarf_siblingof(&child, &child)) {
        list[count] =
            (struct enumerator){number_of(&child, DW_AT_const_value), keep_name(strings, &child)};
        count += dwarf_tag(&child) == DW_TAG_enumerator && list[count].name;
    }

    uint32_t id = count ? intern_bytes(strings, list, count * sizeof(*list)) : 0;
    parameter->enumerators = intern_get(strings, id, NULL);
    parameter->enumerator_count = id ? (uint32_t)count : 0;
    free(list);
}

static enum type_kind kind_of_base(Dwarf_Die *type)
{
    const char *name = dwarf_diename(type);

    /* Not int8_t or uint8_t, which are numbers. */
    if (name && !strcmp(name, "char") && dwarf_bytesize(type) == 1)
        return TYPE_CHAR;
    switch (number_of(type, DW_AT_encoding)) {
    case DW_ATE_boolean:
        return TYPE_BOOL;
    case DW_ATE_float:
        return TYPE_FLOAT;
    case DW_ATE_signed:
    case DW_ATE_signed_char:
        return TYPE_SIGNED;
    case DW_ATE_unsigned:
    case DW_ATE_unsigned_char:
    case DW_ATE_UTF:
        return TYPE_UNSIGNED;
    default:
        return TYPE_OTHER;
    }
}

static void read_type(struct intern *strings, Dwarf_Die *entry, struct parameter *parameter)
{
    Dwarf_Die type, inner;

    if (!type_of(entry, &type)) {
        parameter->kind = dwarf_hasattr_integrate(entry, DW_AT_type) ? TYPE_OTHER : TYPE_VOID;
        return;
    }

    int tag = dwarf_tag(&type), size_bytes = dwarf_bytesize(&type);
    bool has_inner = type_of(&type, &inner) && dwarf_tag(&inner) == DW_TAG_base_type;
    parameter->kind = TYPE_OTHER;
    if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type ||
        tag == DW_TAG_rvalue_reference_type) {
        bool is_text = tag == DW_TAG_pointer_type && has_inner && kind_of_base(&inner) == TYPE_CHAR;

        parameter->kind = is_text ? TYPE_CHAR_POINTER : TYPE_POINTER;
        size_bytes = WORD_BYTES;
    } else if (size_bytes <= 0 || size_bytes > WORD_BYTES) {
        if (size_bytes <= 0 || (tag != DW_TAG_structure_type && tag != DW_TAG_class_type))
            return;
    } else if (tag == DW_TAG_base_type) {
        parameter->kind = kind_of_base(&type);
    } else if (tag == DW_TAG_enumeration_type) {
        parameter->kind = has_inner ? kind_of_base(&inner) : TYPE_SIGNED;
        read_enumerators(strings, &type, parameter);
    }
    parameter->size_bytes = (uint32_t)size_bytes;
}

static bool counts_from_cfa(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *ops;
    size_t count;

    return !dwarf_getlocation(dwarf_attr(function, DW_AT_frame_base, &attribute), &ops, &count) &&
           count == 1 && ops->atom == DW_OP_call_frame_cfa;
}

/* `trusts_convention` is whether the place that the parameter has so far can stand by itself. */
static void read_place(Dwarf_Die *function, Dwarf_Die *entry, uint64_t address,
                       bool trusts_convention, struct parameter *parameter)
{
    Dwarf_Attribute attribute;
    Dwarf_Sword constant;
    Dwarf_Op *op;
    size_t count = 0;

    if (dwarf_attr(entry, DW_AT_location, &attribute) &&
        dwarf_getlocation_addr(&attribute, address, &op, &count, 1) != 1)
        count = 0;
    if (count == 1 && op->atom >= DW_OP_reg0 && op->atom < DW_OP_reg0 + GENERAL_REGISTERS) {
        parameter->place = PARAMETER_IN_REGISTER;
        parameter->at = op->atom - DW_OP_reg0;
    } else if (count == 1 && op->atom == DW_OP_fbreg) {
        if ((int64_t)op->number >= 0 && counts_from_cfa(function) && !parameter->place) {
            parameter->place = PARAMETER_ON_STACK;
            parameter->at = (int64_t)op->number + ARCH_NATIVE->call_pushes_bytes;
        }
    } else if (!dwarf_formsdata(dwarf_attr(entry, DW_AT_const_value, &attribute), &constant)) {
        parameter->place = PARAMETER_CONSTANT;
        /* A fixed-size form has no sign, and compilers write negative numbers in the other. */
        parameter->at = dwarf_whatform(&attribute) == DW_FORM_sdata ||
                                dwarf_whatform(&attribute) == DW_FORM_implicit_const
                            ? constant
                            : (int64_t)number_of(entry, DW_AT_const_value);
    } else if (!trusts_convention) {
        parameter->place = PARAMETER_UNKNOWN;
    }
}

static int language_of(Dwarf_Die *function)
{
    Dwarf_Die unit;

    return dwarf_srclang(dwarf_diecu(function, &unit, NULL, NULL));
}

static bool origin_of(Dwarf_Die *entry, Dwarf_Die *origin)
{
    Dwarf_Attribute attribute;

    return dwarf_formref_die(dwarf_attr(entry, DW_AT_abstract_origin, &attribute), origin);
}

/* A function's own entry may list its parameters in any order, or leave some out. */
static Dwarf_Die instance_of(Dwarf_Die *function, Dwarf_Die *declared)
{
    Dwarf_Die child, origin;

    for (int ended = dwarf_child(function, &child); !ended; ended = dwarf_siblingof(&child, &child))
        if (origin_of(&child, &origin) && origin.addr == declared->addr)
            return child;
    return *declared;
}

bool object_signature(struct object *object, const struct symbol *symbol, struct intern *strings,
                      struct signature *signature)
{
    struct debuginfo *info = object_debuginfo(object, DEBUGINFO_LOCATIONS);
    Dwarf_Die function, declared, child, entries[SIGNATURE_MAX_PARAMETERS];

    *signature = (struct signature){0};
    /* An assembler describes a function, and none of its parameters. */
    if (!info || !debuginfo_function(info, symbol->address, &function) ||
        language_of(&function) == DW_LANG_Mips_Assembler)
        return false;
    if (!origin_of(&function, &declared))
        declared = function;
    read_type(strings, &function, &signature->result);
    for (int ended = dwarf_child(&declared, &child); !ended && !signature->has_more;
         ended = dwarf_siblingof(&child, &child)) {
        int tag = dwarf_tag(&child);
        /* Go lists its results as parameters. */
        bool is_parameter =
            tag == DW_TAG_formal_parameter && !flag_of(&child, DW_AT_variable_parameter);

        if (is_parameter && signature->count < SIGNATURE_MAX_PARAMETERS) {
            entries[signature->count] = instance_of(&function, &child);
            signature->parameters[signature->count].name = keep_name(strings, &child);
            read_type(strings, &child, &signature->parameters[signature->count++]);
        } else {
            signature->has_more = is_parameter || tag == DW_TAG_unspecified_parameters ||
                                  tag == DW_TAG_GNU_formal_parameter_pack;
        }
    }

    /* A specialised copy, such as f.isra.0, may have lost parameters and its result. */
    bool is_intact = !strchr(symbol->name, '.') &&
                     number_of(&function, DW_AT_calling_convention) <= DW_CC_normal;
    if (is_intact && language_of(&function) != DW_LANG_Go)
        signature_place_as_c(signature);
    for (size_t i = 0; i < signature->count; i++)
        read_place(&function, &entries[i], symbol->address, flag_of(&function, DW_AT_external),
                   &signature->parameters[i]);
    return true;
}
