/* Flame graphs as SVG. They read without their script, svg.js, which adds zooming and searching. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "core/escape.h"
#include "core/log.h"
#include "stacksample/viewer/assets.h"
#include "stacksample/viewer/calltree.h"
#include "stacksample/viewer/viewer.h"

/* svg.js has the same figures. */
#define WIDTH 1200
#define MARGIN 10
#define ROW_HEIGHT 17
#define LETTER_WIDTH 7.25
#define HEAD_HEIGHT 62
#define FOOT_HEIGHT 52

/* Narrower frames are left out, and more of them if need be, so that a browser can cope. */
#define LEAST_SHARE 0.00005
#define MOST_FRAMES 30000

struct box {
    double after, before; /* with all that it calls */
    double start, share;  /* of the graph's width */
};

struct graph {
    struct out *out;
    const struct profile *after, *before;
    struct calltree *tree;
    struct box *boxes;
    double least_share, greatest_change;
    uint32_t rows;
};

static double share_of(double value, const struct profile *profile)
{
    return profile && profile->total > 0 ? value / profile->total : 0;
}

static double change_of(const struct graph *graph, const struct box *box)
{
    return share_of(box->after, graph->after) - share_of(box->before, graph->before);
}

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

/* In a comparison a frame is as wide as the mean of its shares, so what vanished still shows. */
static void place(struct graph *graph, struct box *by_depth)
{
    int sides = (graph->after->total > 0) + (graph->before && graph->before->total > 0);

    for (size_t i = 0; sides && i < graph->tree->node_count; i++) {
        struct box *box = &graph->boxes[i], *next = &by_depth[graph->tree->nodes[i].depth];

        box->share =
            (share_of(box->after, graph->after) + share_of(box->before, graph->before)) / sides;
        box->start = next[1].start = next->start;
        next->start += box->share;
        graph->greatest_change = fmax(graph->greatest_change, fabs(change_of(graph, box)));
    }
}

/* Counts the frames to draw, and their rows. One stack is drawn whole, however deep. */
static void choose_frames(struct graph *graph)
{
    for (graph->least_share = LEAST_SHARE;; graph->least_share *= 1.5) {
        size_t count = 0;

        graph->rows = 0;
        for (size_t i = 0; i < graph->tree->node_count; i++) {
            if (graph->boxes[i].share >= graph->least_share) {
                count++;
                graph->rows = (uint32_t)max_u64(graph->rows, graph->tree->nodes[i].depth + 1);
            }
        }
        if (count <= MOST_FRAMES || graph->least_share > 0.01)
            return;
    }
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

static unsigned colour_of(const struct graph *graph, const struct calltree_label *label,
                          const struct box *box)
{
    static const unsigned ranges[][2] = {
        [FRAME_USER] = {0xf7a072, 0xfad886},   [FRAME_KERNEL] = {0x9ec3ea, 0xbcd9f2},
        [FRAME_JIT] = {0x98d29b, 0xc3e4a0},    [FRAME_INLINED] = {0xf8d3b4, 0xfbe8c2},
        [FRAME_MARKER] = {0xd9c2e8, 0xd9c2e8}, [LABEL_THREAD] = {0xd5d8de, 0xe0e2e7},
    };
    unsigned tint = 0;

    if (graph->before) {
        double change =
            graph->greatest_change > 1e-9 ? change_of(graph, box) / graph->greatest_change : 0;

        return blend(0xe6e6e6, change > 0 ? 0xf2665a : 0x5a9cf2, fabs(change));
    }
    /* By name, so that a function has one colour in every graph. */
    for (const char *at = label->text; *at; at++)
        tint = (tint * 31 + (unsigned char)*at) % 101;
    return blend(ranges[label->kind][0], ranges[label->kind][1], tint / 100.0);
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

static void write_frame(const struct graph *graph, size_t node, unsigned bottom)
{
    struct out *out = graph->out;
    const struct box *box = &graph->boxes[node];
    const struct calltree_label *label = &graph->tree->labels[graph->tree->nodes[node].label];
    double x = MARGIN + box->start * (WIDTH - 2 * MARGIN),
           width = box->share * (WIDTH - 2 * MARGIN);
    double after = share_of(box->after, graph->after),
           before = share_of(box->before, graph->before);
    unsigned y = bottom - (graph->tree->nodes[node].depth + 1) * ROW_HEIGHT;

    out_printf(out, "<g data-at=\"%.9g %.9g %.9g %.9g\"><title>", box->start, box->share, after,
               before);
    escape_xml(out, label->text, strlen(label->text));
    if (graph->before)
        out_printf(out, " (%.2f%% to %.2f%%)", 100 * before, 100 * after);
    else
        out_printf(out, " (%.*f %s, %.2f%%)", fabs(box->after - round(box->after)) < 0.005 ? 0 : 2,
                   box->after, profile_unit_name(graph->after), 100 * after);
    out_printf(out,
               "</title><rect x=\"%.2f\" y=\"%u\" width=\"%.2f\" height=\"%d\" fill=\"#%06x\"/>"
               "<text x=\"%.2f\" y=\"%u\">",
               x, y, width, ROW_HEIGHT - 1, colour_of(graph, label, box), x + 3, y + 12);
    write_label(out, label->text, width);
    out_str(out, "</text></g>\n");
}

static void write_subtitle(const struct graph *graph)
{
    const struct profile *profile = graph->after;
    struct out *out = graph->out;

    out_printf(out, "<text x=\"%d\" y=\"44\" class=\"note\">", MARGIN);
    if (!graph->rows)
        out_str(out, "No samples. Try a longer capture, a wider range or another --mode.");
    else if (graph->before)
        out_str(out, "Red frames took a larger share afterwards, blue ones a smaller. "
                     "A frame is as wide as the mean of its two shares.");
    else
        out_printf(out, "%.0f %s", profile->total, profile_unit_name(profile));
    if (graph->rows && !graph->before && profile->hertz)
        out_printf(out, ", mode %s, %u Hz%s", mode_names[profile->mode], profile->hertz,
                   profile->has_mixed_rates ? " (slower runs are weighted by time)" : "");
    out_str(out, "</text>\n");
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

    out_str(out, "<g id=\"frames\">\n");
    for (size_t i = 0; i < graph->tree->node_count && !out->error; i++) {
        if (graph->boxes[i].share >= graph->least_share)
            write_frame(graph, i, bottom);
        else if (graph->boxes[i].share > 0)
            is_whole = false;
    }
    out_printf(out, "</g>\n<text id=\"details\" x=\"%d\" y=\"%u\"%s%s></text>\n", MARGIN,
               bottom + 19, graph->before ? " data-compares=\"\"" : "",
               is_whole ? " data-whole=\"\"" : "");
    out_printf(out, "<script><![CDATA[\n%s]]></script>\n</svg>\n", viewer_svg_script);
}

int viewer_write_diff_svg(struct out *out, const struct profile *before,
                          const struct profile *after, const char *title)
{
    struct graph graph = {out, after, before, .tree = calltree_of_profiles(after, before)};
    int error = graph.tree ? lay_out(&graph) : -ENOMEM;

    if (!error)
        write_graph(&graph, title ? title : "Flame graph");
    free(graph.boxes);
    calltree_free(graph.tree);
    return error ? log_no_memory() : 0;
}

int viewer_write_svg(struct out *out, const struct profile *profile, const char *title)
{
    return viewer_write_diff_svg(out, NULL, profile, title);
}
