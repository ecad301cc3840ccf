/** Runs first() until its input has a byte, then second() until it has another. */
public class Busy {
    static long first(long value) {
        for (int i = 0; i < 20000; i++)
            value = value * 31 + (value >> 7);
        return value;
    }

    static long second(long value) {
        for (int i = 0; i < 20000; i++)
            value = value * 17 + (value >> 3);
        return value;
    }

    public static void main(String[] arguments) throws Exception {
        long value = 1;
        System.out.println("ready");
        while (System.in.available() < 1)
            value = first(value);
        while (System.in.available() < 2)
            value = second(value);
        System.out.println(value == 42 ? "lucky" : "done");
    }
}
