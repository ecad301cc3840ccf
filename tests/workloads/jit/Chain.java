import java.util.Arrays;
import java.util.function.LongUnaryOperator;

/** Stacks that are known. Says "ready" once it is warm, and runs the case until it is killed. */
public class Chain {
    static final long UNIT = 100000;
    static volatile long sink;
    static boolean wantsTrace;

    static native void bridge();

    static native void scramble();

    static void heavy() {
        long sum = sink;
        for (long i = 0; i < 3 * UNIT; i++) sum = sum * 31 + (sum >>> 7);
        sink = sum;
    }

    static void light() {
        long sum = sink;
        for (long i = 0; i < UNIT; i++) sum = sum * 31 + (sum >>> 7);
        sink = sum;
    }

    static void middle() {
        heavy();
        light();
    }

    static void outermost() {
        middle();
    }

    static void recurse(int depth) {
        if (depth > 1) recurse(depth - 1);
        else heavy();
    }

    static void called() {
        heavy();
    }

    static void trace() {
        StringBuilder text = new StringBuilder();
        for (StackTraceElement frame : new Throwable().getStackTrace())
            text.append(frame.getClassName() + "." + frame.getMethodName() + " (" + frame.getFileName()
                    + ":" + frame.getLineNumber() + ");");
        System.out.println(text);
        wantsTrace = false;
    }

    /** One line, so that the trace names the line that is busy. */
    static long leaf(long sum, long rounds) {
        if (wantsTrace) trace(); for (long i = 0; i < rounds; i++) sum = sum * 31 + (sum >>> 7); return sum;
    }

    static long inner(long rounds) {
        long start = sink;

        return leaf(start, rounds) + 1;
    }

    static void outer(long rounds) {
        sink = inner(rounds);
    }

    static final LongUnaryOperator[] STEPS = {x -> x + 1, x -> x * 3, x -> x ^ 5, x -> x >>> 1};

    /** Is mostly between calls: in prologues, epilogues, dispatch stubs and copying routines. */
    static void calls() {
        long[] values = new long[200];
        for (int i = 0; i < 1000; i++) values[i % 200] = STEPS[i % 4].applyAsLong(i);
        for (int i = 0; i < 10; i++) sink = Arrays.copyOf(values, 150)[i] + System.nanoTime();
    }

    static void sleeper() {
        try {
            Thread.sleep(1000000);
        } catch (InterruptedException ignored) {
            return;
        }
    }

    static void run(String name, long rounds) {
        switch (name) {
            case "split": outermost(); break;
            case "deep": recurse(200); break;
            case "callback": bridge(); break;
            case "scramble": scramble(); break;
            case "lines": outer(rounds); break;
            case "calls": calls(); break;
            default: sleeper();
        }
    }

    static void startSleeper(String name) throws InterruptedException {
        Thread thread = new Thread(Chain::sleeper, name);
        thread.start();
        while (thread.getState() != Thread.State.TIMED_WAITING) Thread.sleep(1);
    }

    public static void main(String[] arguments) throws InterruptedException {
        String name = arguments[0];
        long warm = name.equals("lines") ? 30000 : 0;

        System.load(arguments[1]);
        if (name.equals("sleep")) {
            startSleeper("a long name: gr\u00f6\u00dfe \u4e16\u754c");
            startSleeper(new String(new char[10000000]).replace('\0', 'x'));
        }
        wantsTrace = warm > 0;
        for (long round = 0; ; round++) {
            if (round == warm) System.out.println("ready");
            run(name, round < warm ? 10 : UNIT);
        }
    }
}
