#include "stacksample/memory/budget.h"

#include "core/util.h"

/* The share of this much time may be spent at once. */
#define SAVED_NS (2 * NS_PER_SEC)

struct memory_budget memory_budget_new(double share)
{
    return (struct memory_budget){.share = share, .credit_ns = share * SAVED_NS};
}

void memory_budget_charge(struct memory_budget *budget, uint64_t elapsed_ns, uint64_t spent_ns)
{
    double full_ns = budget->share * SAVED_NS;

    budget->watched_ns[budget->watch] += elapsed_ns;
    budget->spent_ns += spent_ns;
    if (!budget->share)
        return;
    budget->credit_ns += budget->share * (double)elapsed_ns - (double)spent_ns;
    if (budget->credit_ns >= full_ns) {
        budget->credit_ns = full_ns;
        budget->watch = WATCH_ALL;
    } else if (budget->watch == WATCH_ALL && budget->credit_ns < full_ns / 2) {
        budget->watch = WATCH_FREES;
    } else if (budget->watch == WATCH_FREES && budget->credit_ns < 0) {
        budget->watch = WATCH_NOTHING;
    }
}
