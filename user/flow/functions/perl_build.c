/* Alone in its file, because Perl's headers redefine many common names. */
#include "flow/functions/interpreters.h"

#if __has_include(<perl.h>)
#include <EXTERN.h>
#include <perl.h>
#endif

/* The probes take the interpreter from the first argument. Before 5.36 a package's name lay
 * elsewhere. */
#if defined(MULTIPLICITY) && PERL_VERSION >= 36

#define STASH_FIELD(field) offsetof(struct xpvhv_with_aux, xhv_aux.field)

static const struct perl_build build = {
    .revision = PERL_REVISION,
    .version = PERL_VERSION,
    .interpreter_bytes = sizeof(struct interpreter),
    .layout =
        {
            .interpreter_stackinfo = offsetof(struct interpreter, Icurstackinfo),
            .stackinfo_contexts = offsetof(PERL_SI, si_cxstack),
            .stackinfo_index = offsetof(PERL_SI, si_cxix),
            .stackinfo_previous = offsetof(PERL_SI, si_prev),
            .context_bytes = sizeof(PERL_CONTEXT),
            .context_type = offsetof(PERL_CONTEXT, cx_type),
            .context_code = offsetof(PERL_CONTEXT, blk_sub.cv),
            .type_mask = CXTYPEMASK,
            .type_sub = CXt_SUB,
            .type_eval = CXt_EVAL,
            .type_multicall = CXp_MULTICALL,
            .value_body = offsetof(SV, sv_any),
            .code_start = offsetof(XPVCV, xcv_start_u),
            .code_glob = offsetof(XPVCV, xcv_gv_u),
            .code_file = offsetof(XPVCV, xcv_file),
            .code_flags = offsetof(XPVCV, xcv_flags),
            .code_stash = offsetof(XPVCV, xcv_stash),
            .code_is_named = CVf_NAMED,
            .glob_name = offsetof(XPVGV, xiv_u),
            .glob_stash = offsetof(XPVGV, xnv_u),
            .stash_name = STASH_FIELD(xhv_name_u),
            .stash_name_count = STASH_FIELD(xhv_name_count),
            .key_text = offsetof(HEK, hek_key),
        },
};

const struct perl_build *perl_known_build(void)
{
    return &build;
}

#else

const struct perl_build *perl_known_build(void)
{
    return NULL;
}

#endif
