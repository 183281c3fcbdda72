/* Models' actions as they really arrive. JSON is written with ` for ", and anything else is a string of pyautogui. */
#include <criterion/criterion.h>
#include <string.h>
#include <xkbcommon/xkbcommon.h>

#include <deskd/memory.h>
#include <deskd/text.h>

#include "../../../src/session/forms/actions.h"

static void describe_step(FILE *stream, const GuestStep *step)
{
    char key[NAME_SIZE];
    xkb_keysym_get_name((xkb_keysym_t)step->value, key, sizeof(key));
    if (step->kind == GUEST_MOVE)
        fprintf(stream, "%d,%d ", step->value, step->extra);
    else if (step->kind == GUEST_BUTTON)
        fprintf(stream, "%c%d ", step->extra ? '+' : '-', step->value);
    else if (step->kind == GUEST_KEY)
        fprintf(stream, "%c%s ", step->extra ? '+' : '-', key);
    else if (step->kind == GUEST_TYPE)
        fprintf(stream, "<%s> ", step->text);
}

/* What it does at 1280x800, with "|" between its actions; or why it is refused. */
static char *outcome(const char *text, int grid)
{
    AUTO_FREE char *json = text_new("%s", text);
    for (char *at = json; *json == '{' && (at = strchr(at, '`'));)
        *at = '"';
    json_t *item = *json == '{' ? json_loads(json, 0, NULL) : json_string(json);
    cr_assert(item, "%s", json);
    Script script = {.pointer = {100, 200}};
    Refusal refusal = {0};
    Scale scale = scale_new((Point){1280, 800}, 0, grid);
    action_read(&script, &scale, "it", item, &refusal);
    json_decref(item);

    char *described = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&described, &size);
    for (const Action *action = script.actions; action < script.actions + script.count && !refusal.code; action++) {
        for (size_t i = 0; i < action->step_count; i++)
            describe_step(stream, &action->steps[i]);
        if (action->kind == ACTION_WAIT)
            fprintf(stream, "%jdms ", (intmax_t)action->wait_ms);
        fputs(action->kind == ACTION_SCREENSHOT ? "shot " : action->continues ? "| " : "", stream);
    }
    fputs(refusal.message, stream);
    fclose(stream);
    if (size > 0)
        described[size - 1] = '\0';
    script_clear(&script);
    return described;
}

static void expect_on_grid(int grid, const char *text, const char *expected)
{
    AUTO_FREE char *described = outcome(text, grid);
    bool is_refusal = *expected == '"';
    cr_expect(is_refusal ? strncmp(described, expected, strlen(expected)) == 0 : text_equal(described, expected),
              "%s gave: %s", text, described);
}

static void expect(const char *text, const char *expected)
{
    expect_on_grid(0, text, expected);
}

Test(action_forms, numbers_and_lists_may_come_as_strings_but_text_stays_text)
{
    expect("{`action`:`mouse_move`,`coordinate`:[`640`,` 400`]}", "640,400");
    expect("{`action`:`mouse_move`,`coordinate`:`[640, 400]`}", "640,400");
    expect("{`action`:`mouse_move`,`coordinate`:`(640,400)`}", "640,400");
    expect("{`action`:`mouse_move`,`coordinate`:`640, 400`}", "640,400");
    expect("{`action`:`mouse_move`,`coordinate`:[`left`,400]}", "\"it.coordinate\" must be in numbers");
    expect("{`action`:`scroll`,`scroll_direction`:`up`,`scroll_amount`:`1`}", "+4 -4");
    expect("{`action`:`wait`,`duration`:`1.5`}", "1500ms");
    expect("{`type`:`move`,`x`:`1`,`y`:`2`}", "1,2");
    expect("{`action`:`type`,`text`:`[1, 2]`}", "<[1, 2]>");
    expect("{`action`:`key`,`keys`:`1`}", "+1 -1");
}

Test(action_forms, qwen)
{
    static const char save[] = "+Control_L +s -s -Control_L";
    expect("{`action`:`key`,`keys`:[`ctrl`,`s`]}", save);
    expect("{`action`:`key`,`keys`:[`ctrl+s`]}", save);
    expect("{`action`:`key`,`keys`:`['ctrl', 's']`}", save);
    expect("{`action`:`key`,`keys`:[]}", "\"it.keys\" must name at least one key");
    expect("{`action`:`scroll`,`pixels`:-2}", "+5 -5 +5 -5");
    expect("{`action`:`scroll`,`pixels`:200,`coordinate`:[1,2]}", "1,2 +4 -4 +4 -4");
    expect("{`action`:`hscroll`,`pixels`:-1}", "+6 -6");
    expect("{`action`:`wait`,`time`:2}", "2000ms");
    expect("{`action`:`terminate`,`status`:`success`}", "0ms");
    expect("{`name`:`computer_use`,`arguments`:`{\\`action\\`:\\`type\\`,\\`text\\`:\\`a\\`}`}", "<a>");
    expect_on_grid(1000, "{`name`:`computer_use`,`arguments`:{`action`:`mouse_move`,`coordinate`:[500,1000]}}",
                   "640,799");
}

Test(action_forms, gemini)
{
    expect("{`name`:`click_at`,`args`:{`x`:500,`y`:500}}", "640,400 +1 -1");
    expect("{`name`:`click_at`,`args`:{`x`:1200,`y`:500}}",
           "\"it.args.x\" must be on the screen, where x is 0 to 1000");
    expect("{`id`:`a`,`name`:`right_click`,`args`:{`x`:0,`y`:999,`intent`:`b`},`will_continue`:null}", "0,799 +3 -3");
    expect("{`name`:`type_text_at`,`args`:{`x`:0,`y`:0,`text`:`a`}}",
           "0,0 +1 -1 | +Control_L +a -a -Control_L +BackSpace -BackSpace | <a> +Return -Return");
    expect("{`name`:`type`,`args`:{`text`:`a`}}", "<a>");
    expect("{`name`:`key_combination`,`args`:{`keys`:`Control+C`}}", "+Control_L +c -c -Control_L");
    expect("{`name`:`key_down`,`args`:{`key`:`Shift`}}", "+Shift_L");
    expect("{`name`:`scroll_at`,`args`:{`x`:0,`y`:0,`direction`:`down`,`magnitude`:250}}", "0,0 +5 -5 +5 -5");
    expect("{`name`:`scroll`,`args`:{`direction`:`left`,`magnitude_in_pixels`:100}}", "+6 -6");
    expect("{`name`:`go_back`}", "+Alt_L +Left -Left -Alt_L");
    expect("{`name`:`wait_5_seconds`,`args`:{}}", "5000ms");
    expect("{`name`:`open_app`,`args`:{}}", "\"it.name\" must be \"click\"");
    expect("{`name`:`click`,`will_continue`:true}", "\"it.args\" must be whole");
}

Test(action_forms, a_computer_call_is_its_actions_with_one_picture_at_most)
{
    expect("{`type`:`computer_call`,`call_id`:`a`,`action`:{`type`:`screenshot`},`pending_safety_checks`:[]}", "shot");
    expect("{`type`:`computer_call`,`actions`:[{`type`:`screenshot`},{`type`:`type`,`text`:`a`},{`type`:`wait`},"
           "{`type`:`screenshot`}]}",
           "<a> | 2000ms | shot");
    expect("{`type`:`computer_call`,`actions`:[{`type`:`wait`},{`type`:`move`,`x`:1}]}",
           "\"it.actions[1].y\" is required");
}

Test(action_forms, a_block_of_another_tool_or_toolset_is_refused)
{
    expect("{`name`:`left_click`,`toolset_name`:`browser`,`input`:{}}", "\"it.toolset_name\" must be \"computer\"");
    expect("{`name`:`browser`,`input`:{`action`:`left_click`}}", "\"it.name\" must be that of a computer tool");
    expect("{`name`:`bash`,`input`:{`command`:`ls`}}", "\"it.name\" must be");
    expect("{`name`:`computer`,`input`:{}}", "\"it.input.action\" is required");
}

Test(action_forms, pyautogui_is_parsed)
{
    expect("pyautogui.click(640, 400)", "640,400 +1 -1");
    expect("```python\nimport pyautogui, time\r\npyautogui.FAILSAFE = False\n# first; this\n"
           "pyautogui.click(x=1, y=2, clicks=2, button='right', duration=.5); time.sleep(0.25)\n```",
           "1,2 +3 -3 +3 -3 | 250ms");
    expect("pyautogui.moveTo((1, 2), tween=pyautogui.easeInQuad)\npyautogui.moveRel(-5, 3)\npyautogui.moveTo(y=9)",
           "1,2 | 0,5 | 0,9");
    expect("pyautogui.write('a;b) # \\'\\u00e9\\n\\d', interval=0.1)", "<a;b) # 'é\n\\d>");
    expect("pyautogui.typewrite(r'\\n'); pyautogui.write(\"\"\"1\"\"\")", "<\\n> | <1>");
    expect("```pyautogui.moveTo(1, 2)```", "1,2");
    expect("pyautogui.hotkey('ctrl', 'S')", "+Control_L +s -s -Control_L");
    expect("pyautogui.hotkey(['winleft', '1'])", "+Super_L +1 -1 -Super_L");
    expect("pyautogui.press(['a', 'enter'], presses=2)", "+a -a +Return -Return +a -a +Return -Return");
    expect("pyautogui.press('1')", "+1 -1");
    expect("pyautogui.scroll(-1, 3, 4)", "3,4 +5 -5");
    expect("pyautogui.dragTo(104, 200, 1)", "+1 101,200 102,200 103,200 104,200 -1");
    expect_on_grid(1, "pyautogui.click(x=0.5, y=0.25)", "640,200 +1 -1");
}

Test(action_forms, pyautogui_is_never_evaluated)
{
    expect("import os; os.system('id')", "\"it\" has `os.system('id')`, which is not a call");
    expect("pyautogui.click(600 + 40, 400)", "\"it\" has `pyautogui.click(600 + 40, 400)`, which must have plain");
    expect("pyautogui.write(open('x').read())", "\"it\" has `pyautogui.write(open");
    expect("pyautogui.write('a", "\"it\" has");
    expect("pyautogui.keyDown('a', 'b')", "\"it\" has");
    expect("for i in range(3): pyautogui.click()", "\"it\" has `for i");
    expect("pyautogui.click(1280, 0)", "\"it.click.x\" must be on the screen");
    expect("pyautogui.click(0.5, 0.25)", "\"it.click.x\" is less than a pixel");
    expect("pyautogui.click(z=1)", "\"it.click.z\" is not a field");
    expect("pyautogui.write('\\0')", "\"it.write.message\" must be a string, without NUL");
}
