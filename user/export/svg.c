/* Flame graphs as SVG. They read without their script, svg.js, which adds zooming and searching. */
#include "export/svg.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "core/escape.h"
#include "export/calltree.h"

extern const char svg_script[];

/* svg.js has the same figures. */
#define WIDTH 1200
#define MARGIN 10
#define ROW_HEIGHT 17
#define LETTER_WIDTH 7.25
#define HEAD_HEIGHT 62
#define FOOT_HEIGHT 52

/* Narrower frames are left out, and more of them if need be, so that a browser can cope. */
#define LEAST_SHARE 0.00005
#define MOST_LEAST_SHARE 0.01
#define MOST_FRAMES 30000
#define MOST_ROWS 10000

struct box {
    double after, before; /* with all that it calls */
    double start, share;  /* of the graph's width */
};

struct graph {
    struct out *out;
    const struct profile *after, *before;
    struct calltree *tree;
    struct box *boxes;
    enum profile_basis basis;
    double after_scale, before_scale;
    double least_share;
    uint32_t rows;
    bool is_cut; /* some stack has more rows than are drawn */
};

/* Each runs from one colour to another. The page's style sheet has the same. */
static const struct palette {
    const char *runtime, *title;
    unsigned from, to;
} kind_palettes[] =
    {
        [LABEL_USER] = {"", "native", 0xf7a072, 0xfad886},
        [LABEL_KERNEL] = {"", "kernel", 0x9ec3ea, 0xbcd9f2},
        [LABEL_JIT] = {"", "JIT", 0xb4c9a8, 0xcfdcbd},
        [LABEL_INLINED] = {"", "inlined", 0xf8d3b4, 0xfbe8c2},
        [LABEL_MARKER] = {"", NULL, 0xd9c2e8, 0xd9c2e8},
        [LABEL_THREAD] = {"", NULL, 0xd5d8de, 0xe0e2e7},
        [LABEL_SCRIPT] = {"", "script", 0xd8c9a3, 0xe6dcbf},
},
  runtime_palettes[] = {
      {"java", "Java", 0x7fcf8a, 0xaee3a0},       {"python", "Python", 0x6fd0c8, 0xa3e4da},
      {"node", "JavaScript", 0xd3de52, 0xe6ec86}, {"ruby", "Ruby", 0xf590ab, 0xf9b8c8},
      {"php", "PHP", 0xaba6f2, 0xc8c3f7},         {"perl", "Perl", 0xe79be6, 0xf1c0ef},
};

/* `by_depth` is zeroes, one for each depth and one more. */
static void add_up(struct graph *graph, struct box *by_depth)
{
    const struct calltree *tree = graph->tree;
    const uint32_t *node = tree->node_of_path;

    for (size_t i = 0; i < graph->after->count; i++)
        graph->boxes[*node++].after += graph->after->entries[i].value;
    for (size_t i = 0; graph->before && i < graph->before->count; i++)
        graph->boxes[*node++].before += graph->before->entries[i].value;
    for (size_t i = tree->node_count; i--;) {
        struct box *box = &graph->boxes[i], *sum = &by_depth[tree->nodes[i].depth];

        box->after += sum[1].after;
        box->before += sum[1].before;
        sum[1] = (struct box){0};
        sum->after += box->after;
        sum->before += box->before;
    }
}

/* In a comparison a frame is as wide as its two sides together, so what vanished still shows. */
static void place(struct graph *graph, struct box *by_depth)
{
    const struct box *root = graph->boxes;
    double whole = root->after * graph->after_scale + root->before * graph->before_scale;

    for (size_t i = 0; whole > 0 && i < graph->tree->node_count; i++) {
        struct box *box = &graph->boxes[i], *next = &by_depth[graph->tree->nodes[i].depth];

        box->share = (box->after * graph->after_scale + box->before * graph->before_scale) / whole;
        box->start = next[1].start = next->start;
        next->start += box->share;
    }
}

static bool is_drawn(const struct graph *graph, size_t node)
{
    return graph->boxes[node].share >= graph->least_share &&
           graph->tree->nodes[node].depth < graph->rows;
}

/* Leaves out the narrowest frames until the rest fit; and if they never do, the innermost rows. */
static void choose_frames(struct graph *graph)
{
    const struct calltree *tree = graph->tree;
    uint32_t rows_used;

    graph->least_share = LEAST_SHARE;
    for (graph->rows = MOST_ROWS;;) {
        size_t count = 0;

        rows_used = 0;
        graph->is_cut = false;
        for (size_t i = 0; i < tree->node_count; i++) {
            if (is_drawn(graph, i)) {
                count++;
                rows_used = (uint32_t)max_u64(rows_used, tree->nodes[i].depth + 1);
            } else if (graph->boxes[i].share >= graph->least_share) {
                graph->is_cut = true;
            }
        }
        if (count <= MOST_FRAMES)
            break;
        if (graph->least_share < MOST_LEAST_SHARE)
            graph->least_share *= 1.5;
        else
            graph->rows = rows_used * 3 / 4;
    }
    graph->rows = rows_used;
}

static int lay_out(struct graph *graph)
{
    uint32_t deepest = 0;

    for (size_t i = 0; i < graph->tree->node_count; i++)
        deepest = (uint32_t)max_u64(deepest, graph->tree->nodes[i].depth);

    struct box *by_depth = calloc((size_t)deepest + 2, sizeof(*by_depth));
    graph->boxes = calloc(graph->tree->node_count + 1, sizeof(*graph->boxes));
    if (by_depth && graph->boxes) {
        add_up(graph, by_depth);
        place(graph, by_depth);
        choose_frames(graph);
    }

    int error = by_depth && graph->boxes ? 0 : -ENOMEM;
    free(by_depth);
    return error;
}

static unsigned blend(unsigned from, unsigned to, double part)
{
    unsigned colour = 0;

    for (int shift = 16; shift >= 0; shift -= 8)
        colour |= (unsigned)lround((from >> shift & 255) * (1 - part) + (to >> shift & 255) * part)
                  << shift;
    return colour;
}

static const struct palette *palette_of(const struct graph *graph, size_t node)
{
    const struct calltree *tree = graph->tree;
    const struct calltree_label *label = &tree->labels[tree->nodes[node].label];
    const char *runtime =
        stacks_name(tree->stacks, stacks_frame(tree->stacks, label->frame)->runtime);

    for (size_t i = 0; *runtime && i < ARRAY_LEN(runtime_palettes); i++)
        if (!strcmp(runtime, runtime_palettes[i].runtime))
            return &runtime_palettes[i];
    return &kind_palettes[label->kind];
}

static unsigned colour_of(const struct graph *graph, size_t node, const char *text)
{
    const struct box *box = &graph->boxes[node];
    unsigned tint = 0;

    if (graph->before) {
        double after = box->after * graph->after_scale, before = box->before * graph->before_scale;

        /* The width shows how much it matters, so the colour shows what part of it changed. */
        return blend(0xe6e6e6, after > before ? 0xf2665a : 0x5a9cf2,
                     fabs(after - before) / fmax(after, before));
    }
    /* By name, so that a function has one colour in every graph. */
    for (const char *at = text; *at; at++)
        tint = (tint * 31 + (unsigned char)*at) % 101;

    const struct palette *palette = palette_of(graph, node);
    return blend(palette->from, palette->to, tint / 100.0);
}

static void write_label(struct out *out, const char *text, double width)
{
    size_t room = width > 6 ? (size_t)((width - 6) / LETTER_WIDTH) : 0;
    size_t letters = 0, cut_bytes = 0, size_bytes = 0;

    if (room < 3)
        return;
    for (; text[size_bytes] && letters <= room; size_bytes++)
        if ((text[size_bytes] & 0xc0) != 0x80 && ++letters == room)
            cut_bytes = size_bytes;
    escape_xml(out, text, letters > room ? cut_bytes : size_bytes);
    if (letters > room)
        out_str(out, "…");
}

static void write_amount(struct out *out, const struct profile *profile, double value)
{
    const char *unit = profile_unit_name(profile);
    char text[PROFILE_TEXT_BYTES];

    out_str(out, profile_format_value(text, profile, value));
    if (profile->unit != PROFILE_BYTES) {
        out_char(out, ' ');
        escape_xml(out, unit, strlen(unit));
    }
}

static void write_frame(const struct graph *graph, size_t node, unsigned bottom)
{
    struct out *out = graph->out;
    const struct box *box = &graph->boxes[node];
    const struct calltree_label *label = &graph->tree->labels[graph->tree->nodes[node].label];
    double x = MARGIN + box->start * (WIDTH - 2 * MARGIN),
           width = box->share * (WIDTH - 2 * MARGIN);
    double after = box->after * graph->after_scale, before = box->before * graph->before_scale;
    char first[PROFILE_TEXT_BYTES], second[PROFILE_TEXT_BYTES];
    unsigned y = bottom - (graph->tree->nodes[node].depth + 1) * ROW_HEIGHT;

    out_printf(out, "<g data-at=\"%.9g %.9g %.9g %.9g\"%s><title>", box->start, box->share, after,
               before, label->kind == LABEL_THREAD ? " data-thread=\"\"" : "");
    escape_xml(out, label->text, strlen(label->text));
    out_str(out, " (");
    if (graph->before) {
        out_printf(out, "%s to %s)",
                   profile_format_scaled(first, graph->before, graph->basis, before),
                   profile_format_scaled(second, graph->after, graph->basis, after));
    } else {
        write_amount(out, graph->after, box->after);
        out_printf(out, ", %.2f%%)", 100 * after);
    }
    out_printf(out,
               "</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"#%06x\"/>"
               "<text x=\"%.2f\" y=\"%u\">",
               x, y, width, ROW_HEIGHT - 1, colour_of(graph, node, label->text), x + 3, y + 12);
    write_label(out, label->text, width);
    out_str(out, "</text></g>\n");
}

static const char *explain_comparison(const struct graph *graph)
{
    if (graph->basis == PROFILE_BY_SHARE)
        return "Red frames took a larger share afterwards, blue ones a smaller.";
    if (graph->basis == PROFILE_BY_AMOUNT)
        return "Red frames have more afterwards, blue ones less.";
    if (!profile_is_percentage(graph->after, graph->basis))
        return "Red frames have more each second afterwards, blue ones less.";
    return graph->after->mode == MODE_CPU ? "Red frames took more time each second afterwards, "
                                            "blue ones less; 100% is one CPU."
                                          : "Red frames took more time each second afterwards, "
                                            "blue ones less; 100% is one thread.";
}

static void write_subtitle(const struct graph *graph)
{
    const struct profile *profile = graph->after;
    struct out *out = graph->out;

    out_printf(out, "<text x=\"%d\" y=\"44\" class=\"note\">", MARGIN);
    if (!graph->rows) {
        out_str(out, "No samples. Try a longer capture, a wider range or another --mode.");
    } else if (graph->before) {
        out_printf(out, "%s A frame is as wide as the mean of the two.", explain_comparison(graph));
    } else {
        write_amount(out, profile,
                     profile->unit == PROFILE_COUNTS ? profile->total : round(profile->total));
        if (profile->unit != PROFILE_COUNTS) {
            const char *measure =
                profile->measure ? profile->measure : sample_mode_names[profile->mode];

            out_str(out, profile->measure ? " of " : ", mode ");
            escape_xml(out, measure, strlen(measure));
        }
        if (profile->hertz)
            out_printf(out, ", %u Hz%s", profile->hertz,
                       profile->has_mixed_rates ? " (slower runs are weighted by time)" : "");
    }
    if (graph->is_cut)
        out_printf(out, " (stacks are cut above %u rows)", graph->rows);
    out_str(out, "</text>\n");
}

/* The colours in use, from the right. */
static void write_legend(const struct graph *graph)
{
    const struct palette *used[ARRAY_LEN(kind_palettes) + ARRAY_LEN(runtime_palettes)];
    size_t count = 0, x = WIDTH - MARGIN;

    for (size_t node = 0; node < graph->tree->node_count; node++) {
        const struct palette *palette = is_drawn(graph, node) ? palette_of(graph, node) : NULL;

        for (size_t i = 0; palette && i < count; i++)
            if (used[i] == palette)
                palette = NULL;
        if (palette && palette->title)
            used[count++] = palette;
    }
    while (count--) {
        x -= 28 + 7 * strlen(used[count]->title);
        out_printf(graph->out,
                   "<rect x=\"%zu\" y=\"34\" width=\"11\" height=\"11\" rx=\"2\" fill=\"#%06x\"/>"
                   "<text x=\"%zu\" y=\"44\" class=\"note\">%s</text>\n",
                   x, blend(used[count]->from, used[count]->to, 0.5), x + 15, used[count]->title);
    }
}

/* How svg.js is to print what a search matches. */
static const char *unit_for_script(const struct graph *graph)
{
    bool is_rate = graph->basis == PROFILE_BY_RATE;

    if (profile_is_percentage(graph->after, graph->basis))
        return "%";
    if (graph->after->unit == PROFILE_BYTES)
        return is_rate ? "B/s" : "B";
    return is_rate ? "/s" : graph->after->unit == PROFILE_COUNTS ? "" : " s";
}

static void write_graph(const struct graph *graph, const char *title)
{
    struct out *out = graph->out;
    unsigned bottom = HEAD_HEIGHT + graph->rows * ROW_HEIGHT, height = bottom + FOOT_HEIGHT;
    bool is_whole = true;

    out_printf(out,
               "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
               "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%u\" "
               "viewBox=\"0 0 %d %u\">\n<title>",
               WIDTH, height, WIDTH, height);
    escape_xml(out, title, strlen(title));
    out_str(out,
            "</title>\n<style>\n"
            "text{font:12px 'DejaVu Sans Mono',Menlo,Consolas,monospace;fill:#1c2027}\n"
            ".heading{font:600 17px system-ui,sans-serif}\n"
            ".note{font:12px system-ui,sans-serif;fill:#59616e}\n"
            ".button{font:13px system-ui,sans-serif;fill:#1f5fd1;cursor:pointer}\n"
            "#frames g{cursor:pointer}#frames text{pointer-events:none}\n"
            "#frames rect{stroke:#fff;stroke-width:.3}#frames g:hover "
            "rect{stroke:#1c2027;stroke-width:1}\n"
            ".above{opacity:.55}.hidden{display:none}.lit rect{fill:#8a3ffc}.lit text{fill:#fff}\n"
            "</style>\n<rect width=\"100%\" height=\"100%\" fill=\"#fff\"/>\n");
    out_printf(out, "<text x=\"%d\" y=\"24\" class=\"heading\">", MARGIN);
    escape_xml(out, title, strlen(title));
    out_str(out, "</text>\n");
    write_subtitle(graph);
    if (!graph->before)
        write_legend(graph);

    out_str(out, "<g id=\"frames\">\n");
    for (size_t i = 0; i < graph->tree->node_count && !out->error; i++) {
        if (is_drawn(graph, i))
            write_frame(graph, i, bottom);
        else if (graph->boxes[i].share > 0)
            is_whole = false;
    }
    out_printf(out, "</g>\n<text id=\"details\" x=\"%d\" y=\"%u\" data-unit=\"%s\"%s%s></text>\n",
               MARGIN, bottom + 19, unit_for_script(graph),
               graph->before ? " data-compares=\"\"" : "", is_whole ? " data-whole=\"\"" : "");
    out_printf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", svg_script);
}

int svg_write_diff(struct out *out, const struct profile *before, const struct profile *after,
                   enum profile_basis basis, const char *title)
{
    struct graph graph = {
        .out = out,
        .after = after,
        .before = before,
        .tree = calltree_of_profiles(after, before),
        .basis = basis,
        .after_scale = profile_scale(after, basis),
        .before_scale = before ? profile_scale(before, basis) : 0,
    };
    int error = graph.tree ? lay_out(&graph) : -ENOMEM;

    if (!error)
        write_graph(&graph, title ? title : "Flame graph");
    free(graph.boxes);
    calltree_free(graph.tree);
    return error;
}

int svg_write(struct out *out, const struct profile *profile, const char *title)
{
    return svg_write_diff(out, NULL, profile, PROFILE_BY_SHARE, title);
}
