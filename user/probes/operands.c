#include "probes/operands.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "probes/instruction.h"
#include "symbols/object.h"

#define OPERAND_BYTES 512

struct operand {
    enum value_place place;
    int64_t at;
    struct value_operand address;
};

static bool parse_number(const char *text, int64_t *number)
{
    char *end;

    *number = (int64_t)strtoull(text, &end, 0);
    return end != text && !*end;
}

#ifdef __aarch64__

#define STACK_POINTER 31

static uint8_t word_named(const char *name)
{
    int64_t number;

    if (!strcmp(name, "sp"))
        return instruction_register_word(STACK_POINTER);
    return (*name == 'x' || *name == 'w') && parse_number(name + 1, &number) && number >= 0 &&
                   number < STACK_POINTER
               ? instruction_register_word((unsigned)number)
               : NO_REGISTER;
}

/* "5", "x0", "[x0]" or "[sp, 12]". */
static bool parse(struct object *object, const struct usdt_note *note, char *text,
                  struct operand *operand)
{
    (void)object, (void)note;
    if (parse_number(text + (*text == '#'), &operand->at)) {
        operand->place = VALUE_CONSTANT;
        return true;
    }
    if (*text != '[') {
        operand->place = VALUE_IN_REGISTER;
        operand->at = word_named(text);
        return operand->at != NO_REGISTER;
    }

    char *rest = text + 1, *inside = strsep(&rest, "]");
    if (!rest || *rest)
        return false;
    operand->place = VALUE_IN_MEMORY;
    operand->address.base = word_named(strsep(&inside, ","));
    return operand->address.base != NO_REGISTER &&
           (!inside || parse_number(inside + strspn(inside, " #"), &operand->at));
}

#else

#define INSTRUCTION_POINTER 16

/* In DWARF's order. Each name has a space on either side. */
static uint8_t word_named(const char *name)
{
    static const char *const names[] = {" rax eax ax al ",
                                        " rdx edx dx dl ",
                                        " rcx ecx cx cl ",
                                        " rbx ebx bx bl ",
                                        " rsi esi si sil ",
                                        " rdi edi di dil ",
                                        " rbp ebp bp bpl ",
                                        " rsp esp sp spl ",
                                        " r8 r8d r8w r8b ",
                                        " r9 r9d r9w r9b ",
                                        " r10 r10d r10w r10b ",
                                        " r11 r11d r11w r11b ",
                                        " r12 r12d r12w r12b ",
                                        " r13 r13d r13w r13b ",
                                        " r14 r14d r14w r14b ",
                                        " r15 r15d r15w r15b ",
                                        " rip "};
    char wanted[OPERAND_BYTES + 2];

    if (*name != '%')
        return NO_REGISTER;
    snprintf(wanted, sizeof(wanted), " %s ", name + 1);
    for (unsigned number = 0; number < ARRAY_LEN(names); number++)
        if (strstr(names[number], wanted))
            return instruction_register_word(number);
    return NO_REGISTER;
}

/* Numbers and at most one variable, as in "40+stats" or "stats-8". `variable` starts as 0. */
static bool parse_sum(struct object *object, char *text, int64_t *sum, uint64_t *variable)
{
    while (*text) {
        text += *text == '+';

        char *end = text + (*text == '-');
        end += strcspn(end, "+-");

        char next = *end;
        int64_t number = 0;
        *end = '\0';
        if (!parse_number(text, &number) &&
            (*variable || !(*variable = object_find_variable(object, text))))
            return false;
        *sum = (int64_t)((uint64_t)*sum + (uint64_t)number);
        *end = next;
        text = end;
    }
    return true;
}

/* "BASE", "BASE,INDEX" or "BASE,INDEX,SCALE", where the base may be empty. */
static bool parse_registers(char *text, struct value_operand *address)
{
    const char *base = strsep(&text, ","), *index = strsep(&text, ",");
    int64_t scale = 1;

    if (text && !parse_number(text, &scale))
        return false;
    *address = (struct value_operand){.base = word_named(base),
                                      .index = index ? word_named(index) : NO_REGISTER,
                                      .scale = (uint8_t)scale};
    return (!*base || address->base != NO_REGISTER) && (!index || address->index != NO_REGISTER);
}

/* "$5", "%eax", "-20(%rbp)", "8(%rax,%rdx,4)" or "40+stats(%rip)". */
static bool parse(struct object *object, const struct usdt_note *note, char *text,
                  struct operand *operand)
{
    uint64_t variable = 0;

    if (*text == '%') {
        operand->place = VALUE_IN_REGISTER;
        operand->at = word_named(text);
        return operand->at != NO_REGISTER;
    }
    operand->place = *text == '$' ? VALUE_CONSTANT : VALUE_IN_MEMORY;

    char *rest = text + (*text == '$'), *sum = strsep(&rest, "(");
    if (!parse_sum(object, sum, &operand->at, &variable) ||
        (rest && !parse_registers(strsep(&rest, ")"), &operand->address)))
        return false;
    /* Without rip, only a program with a fixed address can name a variable. */
    operand->at = (int64_t)((uint64_t)operand->at + variable);
    if (operand->address.base != instruction_register_word(INSTRUCTION_POINTER))
        return true;
    operand->at = (int64_t)((uint64_t)operand->at - note->address);
    return variable;
}

#endif

void operands_place(struct object *object, const struct usdt_note *note,
                    struct value_capture *capture)
{
    struct usdt_argument argument;
    const char *rest = note->arguments;

    for (size_t i = 0; i < capture->count && usdt_next_argument(&rest, &argument); i++) {
        struct operand operand = {.address = {.base = NO_REGISTER, .index = NO_REGISTER}};
        char text[OPERAND_BYTES];

        snprintf(text, sizeof(text), "%.*s", (int)min_u64(argument.length, sizeof(text)),
                 argument.operand);
        if (!argument.length || argument.length >= sizeof(text) ||
            !parse(object, note, text, &operand))
            operand.place = VALUE_NOWHERE;
        operand.address.spare_bits = (uint8_t)(64 - 8 * argument.size_bytes);
        operand.address.is_signed = argument.is_signed;
        capture->places[i] = operand.place;
        capture->at[i] = operand.at;
        capture->operands[i] = operand.address;
    }
}
