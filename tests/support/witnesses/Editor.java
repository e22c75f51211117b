import javax.swing.*;

/** A Swing window that is one text area. */
public class Editor {
    public static void main(String[] arguments) {
        SwingUtilities.invokeLater(() -> {
            JFrame frame = new JFrame("Editor");
            frame.add(new JScrollPane(new JTextArea()));
            frame.setSize(800, 500);
            frame.setVisible(true);
        });
    }
}
