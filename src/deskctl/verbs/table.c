#include "table.h"

#include <string.h>

extern const Verb verb_create, verb_list, verb_show, verb_fork, verb_reset, verb_extend, verb_label, verb_pause,
    verb_resume, verb_close, verb_network, verb_connections, verb_exec, verb_shell, verb_cp, verb_screenshot,
    verb_accessibility, verb_type, verb_key_press, verb_click, verb_view, verb_views, verb_forward, verb_save,
    verb_states, verb_state_show, verb_state_set, verb_state_export, verb_state_import, verb_state_delete,
    verb_run_file, verb_runs, verb_run_show, verb_run_watch, verb_run_cancel, verb_run_claim, verb_run_create,
    verb_run_finish, verb_verify, verb_episodes, verb_episode_show, verb_episode_steps, verb_episode_picture,
    verb_episode_export, verb_recording_delete, verb_metrics, verb_metrics_reset, verb_publish, verb_images,
    verb_image_build, verb_image_set, verb_image_export, verb_image_import, verb_image_delete, verb_limits,
    verb_limits_set, verb_quote, verb_queue, verb_usage, verb_ledger, verb_ledger_adjust, verb_prices, verb_prices_set,
    verb_keys, verb_keys_create, verb_keys_revoke, verb_console, verb_events, verb_audit, verb_workspaces,
    verb_workspace_create, verb_workspace_set, verb_workspace_suspend, verb_workspace_resume, verb_tiers, verb_status,
    verb_switches, verb_switches_set, verb_doctor, verb_reload, verb_backup, verb_aside, verb_aside_take_back,
    verb_aside_delete;

#define VERBS(...) ((const Verb *const[]){__VA_ARGS__, NULL})

const VerbGroup VERB_GROUPS[] = {
    {"Desktops", VERBS(&verb_create, &verb_list, &verb_show, &verb_fork, &verb_reset, &verb_extend, &verb_label,
                       &verb_pause, &verb_resume, &verb_close)},
    {"Inside a desktop", VERBS(&verb_exec, &verb_shell, &verb_cp, &verb_screenshot, &verb_accessibility, &verb_type,
                               &verb_key_press, &verb_click, &verb_view, &verb_views, &verb_forward)},
    {"Network", VERBS(&verb_network, &verb_connections)},
    {"Saved states", VERBS(&verb_save, &verb_states, &verb_state_show, &verb_state_set, &verb_state_export,
                           &verb_state_import, &verb_state_delete)},
    {"Runs and episodes", VERBS(&verb_run_file, &verb_runs, &verb_run_show, &verb_run_watch, &verb_run_cancel,
                                &verb_run_claim, &verb_run_create, &verb_run_finish, &verb_verify, &verb_episodes,
                                &verb_episode_show, &verb_metrics, &verb_metrics_reset)},
    {"Recordings", VERBS(&verb_episode_steps, &verb_episode_picture, &verb_episode_export, &verb_recording_delete)},
    {"Images", VERBS(&verb_images, &verb_publish, &verb_image_build, &verb_image_set, &verb_image_export,
                     &verb_image_import, &verb_image_delete)},
    {"Limits and cost", VERBS(&verb_limits, &verb_limits_set, &verb_quote, &verb_queue, &verb_usage, &verb_ledger,
                              &verb_ledger_adjust, &verb_prices, &verb_prices_set)},
    {"Access and history",
     VERBS(&verb_keys, &verb_keys_create, &verb_keys_revoke, &verb_console, &verb_events, &verb_audit)},
    {"Workspaces", VERBS(&verb_workspaces, &verb_workspace_create, &verb_workspace_set, &verb_workspace_suspend,
                         &verb_workspace_resume, &verb_tiers)},
    {"The host", VERBS(&verb_status, &verb_switches, &verb_switches_set, &verb_doctor, &verb_reload, &verb_backup,
                       &verb_aside, &verb_aside_take_back, &verb_aside_delete)},
    {0},
};

const Verb *verb_find(const char *name)
{
    for (const VerbGroup *group = VERB_GROUPS; group->title; group++)
        for (const Verb *const *verb = group->verbs; *verb; verb++)
            if (text_equal((*verb)->name, name))
                return *verb;
    return NULL;
}

bool verb_is_under(const Verb *verb, const char *noun)
{
    size_t length = strlen(noun);
    return strncmp(verb->name, noun, length) == 0 && verb->name[length] == ' ';
}

bool verb_is_noun(const char *noun)
{
    for (const VerbGroup *group = VERB_GROUPS; group->title; group++)
        for (const Verb *const *verb = group->verbs; *verb; verb++)
            if (verb_is_under(*verb, noun))
                return true;
    return false;
}
