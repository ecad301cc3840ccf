/*
 * The protocol of MySQL and MariaDB. We may never have seen the handshake, so nothing here depends
 * on what it agreed: the old EOF packet is told from the OK that replaces it by its length.
 */
#include "requests/protocols/packets.h"

#include "core/digits.h"
#include "requests/protocols/sql.h"
#include "requests/protocols/statements.h"

#define HEADER_BYTES 4
#define FULL_PACKET_BYTES 0xffffff /* another packet continues it */
#define KEPT_RESPONSE_BYTES 32
#define OLD_EOF_BYTES 5
#define PROGRESS_REPORT 0xffff
#define LAST_PREPARED UINT32_MAX
#define STATUS_MORE_RESULTS 0x08
#define STATUS_CURSOR_EXISTS 0x40

enum mysql_command {
    MYSQL_QUIT = 0x01,
    MYSQL_INIT_DB = 0x02,
    MYSQL_QUERY = 0x03,
    MYSQL_FIELD_LIST = 0x04,
    MYSQL_STATISTICS = 0x09,
    MYSQL_PING = 0x0e,
    MYSQL_CHANGE_USER = 0x11,
    MYSQL_BINLOG_DUMP = 0x12,
    MYSQL_PREPARE = 0x16,
    MYSQL_EXECUTE = 0x17,
    MYSQL_SEND_LONG_DATA = 0x18,
    MYSQL_CLOSE = 0x19,
    MYSQL_RESET = 0x1a,
    MYSQL_SET_OPTION = 0x1b,
    MYSQL_FETCH = 0x1c,
    MYSQL_BINLOG_DUMP_GTID = 0x1e,
    MYSQL_RESET_CONNECTION = 0x1f,
    MYSQL_BULK_EXECUTE = 0xfa,
};

enum mysql_marker {
    MARKER_OK = 0x00,
    MARKER_WANTS_FILE = 0xfb,
    MARKER_EOF = 0xfe,
    MARKER_ERROR = 0xff,
};

enum mysql_phase {
    PHASE_START,
    PHASE_UPLOAD,  /* of the client: the file of LOAD DATA LOCAL */
    PHASE_COLUMNS, /* and the rows too, where no EOF comes between */
    PHASE_ROWS,
    PHASE_DEFINITIONS, /* of a prepared statement's parameters and columns */
};

/* Little-endian; 0 beyond what was kept. */
static uint32_t number_at(const struct packet *packet, size_t offset, size_t size_bytes)
{
    uint32_t value = 0;

    while (offset + size_bytes <= packet->kept_bytes && size_bytes--)
        value = value << 8 | packet->body[offset + size_bytes];
    return value;
}

static const char *name_of(uint8_t command)
{
    static const char *const names[] = {
        [MYSQL_INIT_DB] = "USE",
        [MYSQL_FIELD_LIST] = "(field list)",
        [MYSQL_STATISTICS] = "(statistics)",
        [MYSQL_PING] = "(ping)",
        [MYSQL_CHANGE_USER] = "(change user)",
        [MYSQL_RESET] = "(reset statement)",
        [MYSQL_SET_OPTION] = "(set option)",
        [MYSQL_FETCH] = "(more rows)",
        [MYSQL_RESET_CONNECTION] = "(reset connection)",
    };

    return command < ARRAY_LEN(names) && names[command] ? names[command] : "(other command)";
}

static void describe_sql(struct dialogue *dialogue, struct open_request *request,
                         const struct packet *packet)
{
    /* MySQL 8 puts a count of attributes and a 1 first. Their values may be anything. */
    bool has_attributes = request->kind == MYSQL_QUERY && number_at(packet, 2, 1) == 1;
    size_t offset = has_attributes ? 3 : 1;

    if (has_attributes && packet->body[1])
        open_request_label(request, "(query with attributes)", "", 0);
    else
        sql_describe(dialogue, request, (const char *)packet->body + offset,
                     packet->kept_bytes - offset, packet->kept_bytes < packet->size_bytes);
}

static void describe(struct dialogue *dialogue, struct open_request *request,
                     const struct packet *packet)
{
    if (request->kind == MYSQL_QUERY || request->kind == MYSQL_PREPARE) {
        describe_sql(dialogue, request, packet);
        if (request->kind == MYSQL_PREPARE && request->label) {
            statements_add(dialogue, LAST_PREPARED, request->label);
            sql_mark_prepare(request);
        }
    } else if (request->kind == MYSQL_EXECUTE || request->kind == MYSQL_BULK_EXECUTE) {
        uint32_t id = number_at(packet, 1, 4);
        const char *label = statements_find(dialogue, id);
        char digits[DIGITS_MAX];

        if (label)
            open_request_label(request, "", label, strlen(label));
        else
            open_request_label(request, "EXECUTE ", digits, (size_t)(put_u64(digits, id) - digits));
    } else {
        open_request_label(request, name_of(request->kind), "", 0);
    }
}

/* Whether the packet only continues the one before. */
static bool continues(struct dialogue_side *side, const struct packet *packet)
{
    bool did = side->packet.continues;

    side->is_inside = side->packet.continues = packet->size_bytes == FULL_PACKET_BYTES;
    return did;
}

static int take_from_client(struct dialogue *dialogue, const struct packet *packet)
{
    struct packet_reader *reader = &dialogue->requests.packet;

    if (continues(&dialogue->requests, packet))
        return 0;
    if (reader->phase == PHASE_UPLOAD) {
        reader->phase = packet->size_bytes ? PHASE_UPLOAD : PHASE_START;
        return 0;
    }
    /* Only a login goes on with a later sequence number. */
    if (packet->header[3])
        return dialogue->last && dialogue->last->kind == MYSQL_CHANGE_USER ? 0 : -EPROTO;
    if (!packet->kept_bytes)
        return packet->size_bytes ? -EMSGSIZE : -EPROTO;

    uint8_t command = packet->body[0];
    if (command == MYSQL_BINLOG_DUMP || command == MYSQL_BINLOG_DUMP_GTID)
        return -ENOTSUP;
    if (command == MYSQL_CLOSE)
        statements_remove(dialogue, number_at(packet, 1, 4));
    if (command == MYSQL_CLOSE || command == MYSQL_QUIT || command == MYSQL_SEND_LONG_DATA)
        return 0;

    struct open_request *request = dialogue_open(dialogue);
    if (!request)
        return -ENOMEM;
    request->kind = command;
    describe(dialogue, request, packet);
    return 0;
}

static size_t after_packed_number(const struct packet *packet, size_t offset)
{
    uint32_t first = number_at(packet, offset, 1);

    return offset + (first == 0xfc ? 3 : first == 0xfd ? 4 : first == 0xfe ? 9 : 1);
}

static uint32_t status_of(const struct packet *packet)
{
    bool is_old = packet->body[0] == MARKER_EOF && packet->size_bytes == OLD_EOF_BYTES;

    return number_at(packet,
                     is_old ? 3 : after_packed_number(packet, after_packed_number(packet, 1)), 2);
}

static void end_result(struct dialogue *dialogue, bool has_more)
{
    dialogue->responses.packet.phase = PHASE_START;
    if (!has_more)
        dialogue_answer(dialogue);
}

static void take_prepared(struct dialogue *dialogue, struct open_request *request,
                          const struct packet *packet)
{
    if (request->label)
        statements_add(dialogue, number_at(packet, 1, 4), request->label + strlen("PREPARE "));
    request->awaited = number_at(packet, 5, 2) + number_at(packet, 7, 2);
    if (request->awaited)
        dialogue->responses.packet.phase = PHASE_DEFINITIONS;
    else
        end_result(dialogue, false);
}

static void take_first(struct dialogue *dialogue, struct open_request *request,
                       const struct packet *packet)
{
    uint8_t marker = packet->body[0];

    if (request->kind == MYSQL_CHANGE_USER && marker != MARKER_OK)
        return;
    if (request->kind == MYSQL_STATISTICS)
        end_result(dialogue, false);
    else if (request->kind == MYSQL_PREPARE)
        take_prepared(dialogue, request, packet);
    else if (marker == MARKER_OK || marker == MARKER_EOF)
        end_result(dialogue, status_of(packet) & STATUS_MORE_RESULTS);
    else if (marker == MARKER_WANTS_FILE)
        dialogue->requests.packet.phase = PHASE_UPLOAD;
    else
        dialogue->responses.packet.phase = PHASE_COLUMNS;
}

static int take_from_server(struct dialogue *dialogue, const struct packet *packet)
{
    struct packet_reader *reader = &dialogue->responses.packet;
    struct open_request *request = dialogue->first;

    if (continues(&dialogue->responses, packet) || !packet->size_bytes)
        return 0;
    if (!packet->kept_bytes)
        return -EMSGSIZE;

    uint8_t marker = packet->body[0];
    bool is_eof = marker == MARKER_EOF && packet->size_bytes < FULL_PACKET_BYTES;
    bool is_old_eof = is_eof && packet->size_bytes == OLD_EOF_BYTES;
    /* One may trail the definitions of a prepared statement. */
    if (reader->phase == PHASE_START && is_old_eof && packet->header[3] != 1)
        return 0;
    if (!request)
        return marker == MARKER_ERROR ? 0 : -EPROTO;
    if (reader->phase == PHASE_START &&
        (request->kind == MYSQL_FETCH || request->kind == MYSQL_FIELD_LIST))
        reader->phase = PHASE_ROWS;

    if (marker == MARKER_ERROR) {
        char digits[DIGITS_MAX];
        uint32_t code = number_at(packet, 1, 2);

        if (code == PROGRESS_REPORT)
            return 0;
        open_request_fail(request, digits, (size_t)(put_u64(digits, code) - digits));
        end_result(dialogue, false);
    } else if (reader->phase == PHASE_START) {
        take_first(dialogue, request, packet);
    } else if (reader->phase == PHASE_DEFINITIONS) {
        if (!is_eof && !--request->awaited)
            end_result(dialogue, false);
    } else if (is_old_eof && reader->phase == PHASE_COLUMNS &&
               !(status_of(packet) & STATUS_CURSOR_EXISTS)) {
        reader->phase = PHASE_ROWS;
    } else if (is_eof) {
        end_result(dialogue, status_of(packet) & STATUS_MORE_RESULTS);
    }
    return 0;
}

static long measure(const uint8_t *header)
{
    return header[0] | header[1] << 8 | header[2] << 16;
}

int mysql_take_request(struct dialogue *dialogue, const uint8_t *data, size_t size_bytes)
{
    static const struct packet_format format = {HEADER_BYTES, DIALOGUE_KEPT_BYTES, measure,
                                                take_from_client};

    return packets_take(dialogue, &dialogue->requests, &format, data, size_bytes);
}

int mysql_take_response(struct dialogue *dialogue, const uint8_t *data, size_t size_bytes)
{
    static const struct packet_format format = {HEADER_BYTES, KEPT_RESPONSE_BYTES, measure,
                                                take_from_server};

    return packets_take(dialogue, &dialogue->responses, &format, data, size_bytes);
}
