#include "iotop/losses.h"

const char *const loss_names[LOSS_COUNT] = {"exits", "latencies", "operations", "file_calls",
                                            "skipped"};

uint64_t losses_sum(const struct losses *losses)
{
    uint64_t sum = 0;

    for (int i = 0; i < LOSS_SKIPPED; i++)
        sum += losses->of[i];
    return sum;
}

void losses_describe(const struct losses *losses, struct out *out)
{
    static const char *const texts[LOSS_COUNT] = {
        " exits are in the (other) row: raise --buffer",
        " block requests were not timed: raise --buffer",
        " operations of unknown size were not counted",
        " calls are in the (other) row: raise --max-files",
        " events, at most, were skipped by the kernel",
    };
    const char *separator = "";

    for (int i = 0; i < LOSS_COUNT; i++) {
        if (!losses->of[i])
            continue;
        out_str(out, separator);
        out_u64(out, losses->of[i]);
        out_str(out, texts[i]);
        separator = "; ";
    }
}
