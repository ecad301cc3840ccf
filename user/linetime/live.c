#include "linetime/live.h"

#include <sys/ioctl.h>
#include <termios.h>

#include "core/escape.h"

#define TICK_MS 100
#define PROMPT_QUIET_MS 200
#define SAVE_CURSOR "\0337"
#define RESTORE_CURSOR "\0338"
/* A wide character counts as one column here, so the terminal must not wrap. */
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"
#define ERASE_ROW "\r\033[K"

void live_note(struct live_line *live, const struct steps *steps, const char *data,
               size_t size_bytes)
{
    if (!live->mode || !size_bytes)
        return;
    size_bytes -= data[size_bytes - 1] == '\n';

    const char *newline = memrchr(data, '\n', size_bytes);
    size_t skipped = newline ? (size_t)(newline + 1 - data) : 0;
    if (newline || !steps_line_is_open(steps))
        live->size_bytes = 0;

    size_t added = min_u64(size_bytes - skipped, sizeof(live->text));
    size_t kept = min_u64(live->size_bytes, sizeof(live->text) - added);
    memmove(live->text, live->text + live->size_bytes - kept, kept);
    memcpy(live->text + kept, data + size_bytes - added, added);
    live->size_bytes = kept + added;
    live->is_stale = true;
}

/* Another program, such as ssh, has put a prompt on our row and is reading a password. */
static bool is_asking_password(const struct live_line *live)
{
    struct termios modes;

    return !tcgetattr(live->out->fd, &modes) && (modes.c_lflag & (ECHO | ICANON)) == ICANON;
}

void live_erase(struct live_line *live)
{
    if (!live->is_shown)
        return;
    live->is_shown = false;
    if (is_asking_password(live)) {
        out_char(live->out, '\n');
    } else if (live->mode == LIVE_TIMER) {
        out_str(live->out, ERASE_ROW);
    } else {
        /* This terminal may be a dumb one. */
        out_char(live->out, '\r');
        out_repeat(live->out, ' ', live->columns);
        out_char(live->out, '\r');
    }
    if (live->mode == LIVE_PROMPTS)
        out_flush(live->out);
}

static size_t skip_escape(const char *text, size_t at, size_t size_bytes)
{
    if (at < size_bytes && text[at] == '[')
        for (at++; at < size_bytes && text[at] >= ' ' && text[at] < '@';)
            at++;
    return at + 1;
}

/* The characters that would be left on the row, without the sequences that move or colour. */
static size_t find_visible(const char *text, size_t size_bytes, const char **characters)
{
    size_t count = 0;
    bool has_returned = false;

    for (size_t at = 0; at < size_bytes;) {
        uint32_t code;
        size_t length = utf8_decode(text + at, size_bytes - at, &code);
        const char *character = text + at;

        at += length ? length : 1;
        if (code == '\033') {
            at = skip_escape(text, at, size_bytes);
        } else if (code == '\r') {
            has_returned = true;
        } else if (code == '\b') {
            count -= count > 0;
        } else if (code >= ' ' || code == '\t') {
            count = has_returned ? 0 : count;
            has_returned = false;
            characters[count++] = code == '\t'                               ? " "
                                  : !length || (code >= 0x7f && code < 0xa0) ? "?"
                                                                             : character;
        }
    }
    return count;
}

static size_t terminal_columns(const struct live_line *live)
{
    struct winsize size;

    return !ioctl(live->out->fd, TIOCGWINSZ, &size) && size.ws_col ? size.ws_col : 80;
}

/* A line that is still growing shows its end, where the prompt or the progress is. */
static void draw_text(struct live_line *live, const struct steps *steps)
{
    const char *characters[LIVE_TEXT_BYTES];
    size_t count = steps->has_text ? find_visible(live->text, live->size_bytes, characters) : 0;
    size_t width = terminal_columns(live);
    size_t shown = min_u64(count, width - min_u64(width, live->prefix_columns + 1));
    size_t first = steps_line_is_open(steps) ? count - shown : 0;

    for (size_t i = first; i < first + shown; i++) {
        uint32_t code;

        out_bytes(live->out, characters[i], utf8_decode(characters[i], 4, &code));
    }
    live->columns = live->prefix_columns + shown;
    live->is_shown = true;
    live->is_stale = false;
}

static int refresh_prompt(struct live_line *live, const struct steps *steps, uint64_t now_ns)
{
    size_t end = live->size_bytes;
    uint64_t quiet_ms = (now_ns - min_u64(now_ns, steps->last_byte_ns)) / NS_PER_MS;

    while (end && (live->text[end - 1] == ' ' || live->text[end - 1] == '\r'))
        end--;

    bool is_question = end && (live->text[end - 1] == '?' || live->text[end - 1] == ':');
    if (!live->is_stale || !steps->has_text || (steps->has_newline && !is_question))
        return -1;
    if (quiet_ms < PROMPT_QUIET_MS)
        return PROMPT_QUIET_MS - (int)quiet_ms;
    live_erase(live);
    draw_text(live, steps);
    out_flush(live->out);
    return -1;
}

static int refresh_timer(struct live_line *live, struct line_layout *layout,
                         const struct steps *steps, uint64_t now_ns)
{
    const char *characters[PREFIX_BYTES];
    char prefix[PREFIX_BYTES];

    if (steps->was_sent_early || (!steps->has_text && steps->order == ORDER_COMMAND_FIRST))
        return -1;
    if (is_asking_password(live))
        return TICK_MS;

    uint64_t running_ns = now_ns - min_u64(now_ns, steps->begin_ns);
    size_t size_bytes =
        (size_t)(layout_prefix(layout, prefix, steps->begin_ns, running_ns) - prefix);
    size_t columns = find_visible(prefix, size_bytes, characters);
    if (live->is_shown && !live->is_stale && columns == live->prefix_columns) {
        /* Only the timer, so that what others wrote on the row stays. */
        out_str(live->out, SAVE_CURSOR "\r");
        out_bytes(live->out, prefix, size_bytes);
        out_str(live->out, RESTORE_CURSOR);
    } else if (columns < terminal_columns(live)) {
        live->prefix_columns = columns;
        out_str(live->out, ERASE_ROW WRAP_OFF);
        out_bytes(live->out, prefix, size_bytes);
        draw_text(live, steps);
        out_str(live->out, WRAP_ON);
    }
    return TICK_MS;
}

int live_refresh(struct live_line *live, struct line_layout *layout, const struct steps *steps,
                 uint64_t now_ns)
{
    if (live->mode == LIVE_TIMER)
        return refresh_timer(live, layout, steps, now_ns);
    return live->mode == LIVE_PROMPTS ? refresh_prompt(live, steps, now_ns) : -1;
}
