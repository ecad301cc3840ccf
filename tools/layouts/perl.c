/* Measures a struct perl_layout. The variant is 1 for a build with threads. */
#include <EXTERN.h>
#include <perl.h>

#include "row.h"

#ifdef USE_ITHREADS
#define IS_THREADED 1
#else
#define IS_THREADED 0
#endif

static void print_stacks(void)
{
#if IS_THREADED
    OFFSET(interpreter_stackinfo, struct interpreter, Icurstackinfo);
    OFFSET(interpreter_stack, struct interpreter, Icurstack);
    OFFSET(interpreter_statement, struct interpreter, Icurcop);
    OFFSET(interpreter_top, struct interpreter, Istack_sp);
#endif
    OFFSET(stackinfo_stack, PERL_SI, si_stack);
    OFFSET(stackinfo_contexts, PERL_SI, si_cxstack);
    OFFSET(stackinfo_index, PERL_SI, si_cxix);
    OFFSET(stackinfo_call_index, PERL_SI, si_cxsubix);
    OFFSET(stackinfo_previous, PERL_SI, si_prev);
}

static void print_contexts(void)
{
    _Static_assert(offsetof(PERL_CONTEXT, blk_sub.retop) ==
                           offsetof(PERL_CONTEXT, blk_eval.retop) &&
                       offsetof(PERL_CONTEXT, blk_sub.old_cxsubix) ==
                           offsetof(PERL_CONTEXT, blk_eval.old_cxsubix),
                   "an eval starts as a sub does");
    FIELD(context_bytes, sizeof(PERL_CONTEXT));
    OFFSET(context_type, PERL_CONTEXT, cx_type);
    OFFSET(context_code, PERL_CONTEXT, blk_sub.cv);
    OFFSET(context_statement, PERL_CONTEXT, blk_oldcop);
    OFFSET(context_return, PERL_CONTEXT, blk_sub.retop);
    OFFSET(context_outer_call, PERL_CONTEXT, blk_sub.old_cxsubix);
    FIELD(type_mask, CXTYPEMASK);
    FIELD(type_sub, CXt_SUB);
    FIELD(type_eval, CXt_EVAL);
    FIELD(type_multicall, CXp_MULTICALL);
#if PERL_VERSION >= 34
    FIELD(type_eval_block, CXp_EVALBLOCK | CXp_TRY);
#else
    FIELD(type_eval_block, CXp_TRYBLOCK);
#endif
    FIELD(type_pattern_code, CXp_SUB_RE | CXp_SUB_RE_FAKE);
    OFFSET(statement_line, COP, cop_line);
#if IS_THREADED
    OFFSET(statement_file, COP, cop_file);
#else
    OFFSET(statement_file, COP, cop_filegv);
#endif
}

static void print_names(void)
{
    OFFSET(value_body, SV, sv_any);
    OFFSET(value_table, SV, sv_u);
    OFFSET(code_start, XPVCV, xcv_start_u);
    OFFSET(code_glob, XPVCV, xcv_gv_u);
    OFFSET(code_file, XPVCV, xcv_file);
    OFFSET(code_flags, XPVCV, xcv_flags);
    OFFSET(code_stash, XPVCV, xcv_stash);
    FIELD(code_is_named, CVf_NAMED);
    OFFSET(glob_name, XPVGV, xiv_u);
    OFFSET(glob_stash, XPVGV, xnv_u);
#if PERL_VERSION >= 36
    OFFSET(stash_name, struct xpvhv_with_aux, xhv_aux.xhv_name_u);
    OFFSET(stash_name_count, struct xpvhv_with_aux, xhv_aux.xhv_name_count);
#else
    OFFSET(stash_last_bucket, XPVHV, xhv_max);
    OFFSET(stash_name, struct xpvhv_aux, xhv_name_u);
    OFFSET(stash_name_count, struct xpvhv_aux, xhv_name_count);
#endif
    OFFSET(key_length, HEK, hek_len);
    OFFSET(key_text, HEK, hek_key);
}

static void print_native_calls(void)
{
    OFFSET(value_references, SV, sv_refcnt);
    OFFSET(value_flags, SV, sv_flags);
    FIELD(value_type_mask, SVTYPEMASK);
    FIELD(value_is_glob, SVt_PVGV);
    FIELD(value_is_code, SVt_PVCV);
    FIELD(value_is_array, SVt_PVAV);
    OFFSET(array_last, XPVAV, xav_fill);
    OFFSET(glob_code, GP, gp_cv);
    OFFSET(code_function, XPVCV, xcv_root_u);
    FIELD(code_is_native, CVf_ISXSUB);
}

int main(void)
{
    ROW_BEGIN(PERL_REVISION * 100 + PERL_VERSION, IS_THREADED);
    FIELD(is_threaded, IS_THREADED);
    print_stacks();
    print_contexts();
    print_names();
    print_native_calls();
    return 0;
}
