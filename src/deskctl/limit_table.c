#include "limit_table.h"

#include <sys/param.h>

#include <deskd/memory.h>

#include "limit_value.h"
#include "output.h"
#include "quantity.h"

static char *or_blank(char *text)
{
    return text ? text : text_new("%s", "");
}

static void add_use(Table *table, const char *name, const json_t *limits, const json_t *used)
{
    bool has_meter = json_is_integer(json_object_get(limits, name)) && json_object_get(used, name);
    char *limit = cell_limit(limits, name);
    table_take(table, limit_title(name));
    table_take(table, limit ? limit : text_new("none"));
    table_take(table, or_blank(cell_limit(used, name)));
    table_take(table,
               or_blank(has_meter ? meter_format(field_integer(used, name), field_integer(limits, name)) : NULL));
}

static void print_workspace(const json_t *answer)
{
    static const char *const TITLES[] = {"LIMIT", "IN FORCE", "USED", "", "RESETS IN", "SETTING", "CEILING"};
    AUTO_TABLE Table table = {.columns = ARRAY_LENGTH(TITLES),
                              .right_aligned = {false, true, true, false, true, true, true}};
    for (size_t i = 0; i < ARRAY_LENGTH(TITLES); i++)
        table_add(&table, "%s", TITLES[i]);
    for (const LimitRow *row = limit_rows; row < limit_rows + LIMIT_COUNT; row++) {
        add_use(&table, row->name, json_object_get(answer, "in_force"), json_object_get(answer, "used"));
        table_take(&table, or_blank(cell_time_left(json_object_get(answer, "resets_at"), row->name)));
        table_take(&table, cell_limit(json_object_get(answer, "limits"), row->name));
        table_take(&table, cell_limit(json_object_get(answer, "ceilings"), row->name));
    }
    table_print(&table, stdout);
}

static void print_key(const json_t *key)
{
    AUTO_TABLE Table table = {.columns = 4, .right_aligned = {false, true, true}};
    table_add(&table, "KEY %s", field_text(key, "id"));
    table_add(&table, "ITS OWN");
    table_add(&table, "USED");
    table_take(&table, or_blank(NULL));
    for (const LimitRow *row = limit_rows; row < limit_rows + LIMIT_COUNT; row++)
        if (row->on_keys)
            add_use(&table, row->name, json_object_get(key, "limits"), json_object_get(key, "used"));
    putchar('\n');
    table_print(&table, stdout);
}

void limit_table_print(const json_t *answer)
{
    static const Column TERMS[] = {
        {"Workspace", "workspace", cell_plain, LEFT},
        {"Tier", "tier", cell_plain, LEFT},
        {"Suspended", "suspended_reason", cell_plain, LEFT},
        {"Credit", "credit_micros", cell_micros, LEFT},
        {"Waiting", "waiting", cell_plain, LEFT},
        {0},
    };
    print_record(answer, TERMS);
    putchar('\n');
    print_workspace(answer);
    const json_t *key = json_object_get(answer, "key");
    if (json_is_object(key))
        print_key(key);
    puts("\nMoney is " COST_NOTICE ".");
}

static char *ceiling_of(const json_t *tiers, size_t index, const LimitRow *row)
{
    return cell_limit(json_object_get(json_array_get(tiers, index), "ceilings"), row->name);
}

static bool any_has_ceiling(const json_t *tiers, const LimitRow *row)
{
    for (size_t i = 0; i < json_array_size(tiers); i++) {
        AUTO_FREE char *ceiling = ceiling_of(tiers, i, row);
        if (ceiling)
            return true;
    }
    return false;
}

void limit_table_print_tiers(const json_t *tiers)
{
    size_t count = MIN(json_array_size(tiers), TABLE_MAX_COLUMNS - 1);
    AUTO_TABLE Table table = {.columns = count + 1};
    table_add(&table, "CEILING");
    for (size_t i = 0; i < count; i++) {
        table.right_aligned[i + 1] = true;
        table_take(&table, cell_plain(json_array_get(tiers, i), "name"));
    }
    for (const LimitRow *row = limit_rows; row < limit_rows + LIMIT_COUNT; row++) {
        if (!any_has_ceiling(tiers, row))
            continue;
        table_take(&table, limit_title(row->name));
        for (size_t i = 0; i < count; i++)
            table_take(&table, ceiling_of(tiers, i, row));
    }
    table_print(&table, stdout);
}
